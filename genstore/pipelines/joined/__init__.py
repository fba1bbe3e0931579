"""Pipelines that put an in-storage filter or profiler in front of the GPU classifier."""
