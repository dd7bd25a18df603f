"""Builds an engine on the machine that has the GPU, and checks it and the kernels there."""
