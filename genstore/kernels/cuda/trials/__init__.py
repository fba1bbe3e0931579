"""Each CUDA kernel against its numba twin, on drawn inputs."""
