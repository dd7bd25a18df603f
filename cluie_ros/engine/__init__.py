"""TensorRT engines: building, checking, caching and running them."""
