from . import visualization as visualization
from .arguments import (
    TimeBound as TimeBound,
    check_integer as check_integer,
    check_positive_number as check_positive_number,
    parse_path as parse_path,
    parse_paths as parse_paths,
    parse_size as parse_size,
    parse_strings as parse_strings,
    parse_time as parse_time,
)
from .arrays import (
    BACKGROUND as BACKGROUND,
    DEFAULT_SIZE as DEFAULT_SIZE,
    GLASS as GLASS,
    IGNORE as IGNORE,
    MAX_EDGE_PIXELS as MAX_EDGE_PIXELS,
    Array as Array,
    Size as Size,
    find_invalid_depth as find_invalid_depth,
    resize_color as resize_color,
    resize_nearest as resize_nearest,
    threshold_probability as threshold_probability,
)
from .config import ConfigModel as ConfigModel, read_config as read_config
from .diagnostics import (
    Diagnostics as Diagnostics,
    DiagnosticsReport as DiagnosticsReport,
    SkipReason as SkipReason,
)
from .errors import (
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
    check_format_version as check_format_version,
    locate_errors as locate_errors,
)
from .files import (
    InputGuard as InputGuard,
    StrPath as StrPath,
    create_atomic_directory as create_atomic_directory,
    decode_text as decode_text,
    delete_partial_outputs as delete_partial_outputs,
    get_disk_usage as get_disk_usage,
    open_atomic_file as open_atomic_file,
    parse_json as parse_json,
    read_text as read_text,
    require_disk_space as require_disk_space,
    require_unused_path as require_unused_path,
    sanitize_name as sanitize_name,
    stage_output as stage_output,
    sync_directory as sync_directory,
    write_file as write_file,
    write_json as write_json,
    write_output as write_output,
)
from .hashing import (
    compute_digest as compute_digest,
    hash_file as hash_file,
    hash_pixels as hash_pixels,
)
from .memory import (
    CACHE_MEMORY_FRACTION as CACHE_MEMORY_FRACTION,
    get_available_memory as get_available_memory,
    retain_freed_memory as retain_freed_memory,
)
from .messages import Message as Message, NextStep as NextStep
from .parallel import map_in_threads as map_in_threads
from .paths import WorkspacePaths as WorkspacePaths
from .progress import logger as logger, track_progress as track_progress
from .text import (
    format_bytes as format_bytes,
    format_count as format_count,
    format_duration as format_duration,
    format_suggestion as format_suggestion,
)
from .units import NANOSECONDS_PER_SECOND as NANOSECONDS_PER_SECOND
from .visualization import (
    colorize_depth as colorize_depth,
    overlay_errors as overlay_errors,
    overlay_mask as overlay_mask,
    render_captioned_grid as render_captioned_grid,
    render_depth_guide as render_depth_guide,
)
