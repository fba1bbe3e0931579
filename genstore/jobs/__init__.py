"""What every entry point shares: its options, files, workers, signals and report."""

import lazy_loader

# A child process that needs only `workers` does not wait for numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
