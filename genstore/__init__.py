"""Real genomics kernels inside a simulated storage system: the answer and its cost in one run.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that
`import genstore` does not wait for numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
