from .difficult import (
    STALE_DIFFICULT_WARNING as STALE_DIFFICULT_WARNING,
    compute_default_count as compute_default_count,
    is_difficult_split_stale as is_difficult_split_stale,
    rank_difficult_frames as rank_difficult_frames,
)
from .diversity import select_diverse_frames as select_diverse_frames
from .fingerprints import (
    compute_fingerprints as compute_fingerprints,
    match_fingerprints as match_fingerprints,
)
from .frame_features import (
    FrameFeatures as FrameFeatures,
    NearDuplicate as NearDuplicate,
    Relation as Relation,
)
from .leak_check_state import (
    LeakCheckState as LeakCheckState,
    read_leak_check_state as read_leak_check_state,
)
from .leakage import LeakFinder as LeakFinder, find_duplicates as find_duplicates
from .near_duplicates import MIN_SIMILARITY as MIN_SIMILARITY, compare_frames as compare_frames
from .pipeline import SplitResult as SplitResult, assign_splits as assign_splits
from .proposal import SplitOptions as SplitOptions
from .sequences import (
    SEQUENCE_GAP_SECONDS as SEQUENCE_GAP_SECONDS,
    group_dataset as group_dataset,
    group_frames as group_frames,
)
