"""The correction, a grid of affine colour maps: how one is made, and how it is applied to a frame."""
