from . import metrics as metrics, models as models
from .core import (
    CameraError as CameraError,
    ConflictError as ConflictError,
    CorruptDataError as CorruptDataError,
    DataLeakageError as DataLeakageError,
    IncompleteResultWarning as IncompleteResultWarning,
    InvalidInputError as InvalidInputError,
    MjuglassError as MjuglassError,
    NotFoundError as NotFoundError,
    ResourceError as ResourceError,
    TrainingError as TrainingError,
    UnsupportedVersionError as UnsupportedVersionError,
)
from .dataset import GlassDataset as GlassDataset
from .geometry import Aligner as Aligner, Calibration as Calibration, Intrinsics as Intrinsics
from .inference import Predictor as Predictor
from .obstacles import ObstacleFinder as ObstacleFinder
from .workspace import Workspace as Workspace

__version__: str
