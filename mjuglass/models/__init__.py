"""Networks, fusion modules and the table of models.

In tensor shapes, B is the batch size, C the channel count, H×W the size of the input and h×w the
size of a feature map.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
