"""For testing kernels: `reference` has a plain twin of each, and `strategies` draws their inputs.

Only `strategies` needs hypothesis, which comes with `pip install 'genstore[testing]'`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["reference", "strategies"])
