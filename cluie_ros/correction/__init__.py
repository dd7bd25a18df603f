"""The correction, a grid of affine maps: how one is made, and how it is applied to a frame."""
