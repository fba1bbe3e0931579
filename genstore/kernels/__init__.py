"""The kernels that the pipelines run, behind plain signatures: sequences in, named arrays out.

A sequence is a string, bytes, or an array of letters or of the codes 0 to 4. Several are a list of
those, or a batch from `Dataset.from_reads`. Letters other than A, C, G, T and U, in either case,
are ambiguous, and no k-mer holds one. `genstore.testing.reference` has a plain twin of each kernel.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
