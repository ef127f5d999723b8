from .base import SegmentationNetwork as SegmentationNetwork
from .config import Architecture as Architecture
from .custom import (
    read_model_sources as read_model_sources,
    require_trusted_model as require_trusted_model,
    trust_model as trust_model,
)
from .device import (
    MAX_COLOR_VALUE as MAX_COLOR_VALUE,
    MILLIMETERS_PER_METER as MILLIMETERS_PER_METER,
    enable_autocast as enable_autocast,
    make_input_tensors as make_input_tensors,
    make_tensor as make_tensor,
    move_to_device as move_to_device,
    select_device as select_device,
    select_dtype as select_dtype,
    translate_memory_errors as translate_memory_errors,
)
from .fusion import WFF as WFF
from .layers import get_spatial_shape as get_spatial_shape
from .random_state import (
    preserve_random_state as preserve_random_state,
    use_random_seed as use_random_seed,
)
from .registry import create as create
from .requirements import find_depth_model as find_depth_model, require_depth as require_depth
from .serialization import (
    CODE_DIRECTORY_NAME as CODE_DIRECTORY_NAME,
    WEIGHTS_FILE_NAME as WEIGHTS_FILE_NAME,
    SavedModel as SavedModel,
    load_model as load_model,
    load_weights as load_weights,
    read_model_description as read_model_description,
    save_model as save_model,
    write_tensors as write_tensors,
)
from .specs import (
    FUSION_NAMES as FUSION_NAMES,
    MISSING_DEPTH_MODEL as MISSING_DEPTH_MODEL,
    MODEL_NAMES as MODEL_NAMES,
    MODEL_SPECS as MODEL_SPECS,
    NETWORK_NAMES as NETWORK_NAMES,
    ModelSpec as ModelSpec,
    find_model_spec as find_model_spec,
    get_model_spec as get_model_spec,
)
from .user_code import SourceFiles as SourceFiles, hash_sources as hash_sources
