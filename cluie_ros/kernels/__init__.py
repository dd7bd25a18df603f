"""Finds, builds and loads the kernels of plugins/."""
