from .finder import ObstacleFinder as ObstacleFinder
from .mcap_writer import ObstacleWriter as ObstacleWriter
