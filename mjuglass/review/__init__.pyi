from .server import ReviewServer as ReviewServer
