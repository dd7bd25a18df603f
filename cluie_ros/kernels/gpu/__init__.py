"""Finding a GPU, and building the kernels of plugins/cuda for it."""
