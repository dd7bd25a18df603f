"""The SIMD kernels of plugins/cpu, through their C interface."""
