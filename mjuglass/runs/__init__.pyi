from . import distributed as distributed
from .distributed import (
    gather_objects as gather_objects,
    get_world_size as get_world_size,
    is_rank_zero as is_rank_zero,
    join_process_group as join_process_group,
    run_on_rank_zero as run_on_rank_zero,
)
from .leakage import (
    find_leaked_frames as find_leaked_frames,
    match_run_frames as match_run_frames,
    require_no_leakage as require_no_leakage,
    require_separate_splits as require_separate_splits,
)
from .record import (
    PARENT_FRAMES as PARENT_FRAMES,
    RunIdentity as RunIdentity,
    RunRecord as RunRecord,
)
from .repository import (
    FOLD_RECIPE_SUFFIX as FOLD_RECIPE_SUFFIX,
    build_run_table as build_run_table,
    complete_run as complete_run,
    find_latest_run as find_latest_run,
    list_candidate_runs as list_candidate_runs,
    list_runs as list_runs,
    reserve_run_directory as reserve_run_directory,
)
from .run import HistoryEntry as HistoryEntry, Run as Run
