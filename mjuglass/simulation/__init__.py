"""A ray caster of rooms with glass. All of its output is marked as simulated."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
