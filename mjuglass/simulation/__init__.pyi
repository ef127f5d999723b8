from .renderer import CALIBRATION as CALIBRATION, Renderer as Renderer
from .scene import Scene as Scene
