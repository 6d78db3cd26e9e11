"""Mean-shift filtering, segmentation and tracking for microscopy images of any size."""

import lazy_loader

__version__ = "0.2.0"

# The names are listed in __init__.pyi and imported on first use, which keeps start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
