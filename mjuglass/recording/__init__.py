"""The recording format: MCAP files of ROS 2 messages. docs/formats.md describes it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
