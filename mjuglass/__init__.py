"""Record, label and benchmark RGB-D glass segmentation for robots."""

import lazy_loader

__version__ = "0.1.0"
# Each package's __init__.pyi lists its interface. A name's module is loaded on first use, so that
# the command line starts quickly and torch stays optional.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
