"""Finding a GPU, building the kernels of plugins/cuda for it, and checking them on it."""
