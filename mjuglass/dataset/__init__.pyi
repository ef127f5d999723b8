from .assignments import (
    ACCEPT_DRAFT_FLAG as ACCEPT_DRAFT_FLAG,
    ASSIGNMENT_KEY as ASSIGNMENT_KEY,
    BASE_MASK_KEY as BASE_MASK_KEY,
    DRAFT_KEY as DRAFT_KEY,
    NO_GLASS_FLAG as NO_GLASS_FLAG,
    AssignedFrame as AssignedFrame,
    Assignment as Assignment,
    add_rank_prefix as add_rank_prefix,
    strip_rank_prefix as strip_rank_prefix,
)
from .export_log import track_export as track_export
from .frame_filter import FrameFilter as FrameFilter, get_frame_time as get_frame_time
from .glass_dataset import GlassDataset as GlassDataset, Sample as Sample, open_store as open_store
from .hdf5_file import Hdf5Store as Hdf5Store, write_hdf5_file as write_hdf5_file
from .image_statistics import (
    ANALYSIS_SIZE as ANALYSIS_SIZE,
    PURGED_STATISTICS as PURGED_STATISTICS,
    ImageStatistics as ImageStatistics,
    measure_sharpness as measure_sharpness,
)
from .manifest import (
    MANIFEST_NAME as MANIFEST_NAME,
    parse_description as parse_description,
    parse_record_objects as parse_record_objects,
    serialize_description as serialize_description,
)
from .mask_versions import (
    MaskHistoryEntry as MaskHistoryEntry,
    apply_merge_decision as apply_merge_decision,
    list_active_versions as list_active_versions,
    list_mask_history as list_mask_history,
)
from .merge_policy import (
    MODEL_MASK_IN_TEST_REASON as MODEL_MASK_IN_TEST_REASON,
    FrameMasks as FrameMasks,
    ImportedMask as ImportedMask,
    MergeOutcome as MergeOutcome,
    decide_annotation_merge as decide_annotation_merge,
    decide_source_merge as decide_source_merge,
)
from .model_masks import (
    list_model_mask_ids as list_model_mask_ids,
    reconcile_model_masks as reconcile_model_masks,
)
from .orientation import (
    get_default_orientation as get_default_orientation,
    read_orientations as read_orientations,
    store_orientation as store_orientation,
)
from .purged_intervals import PurgedIntervals as PurgedIntervals
from .query import (
    FrameLookup as FrameLookup,
    NameIndex as NameIndex,
    create_frame_lookup as create_frame_lookup,
    get_mju_camera as get_mju_camera,
    get_mju_prefix as get_mju_prefix,
    read_id_list as read_id_list,
)
from .records import (
    ACCEPTED_DRAFT_ORIGIN as ACCEPTED_DRAFT_ORIGIN,
    DIFFICULT as DIFFICULT,
    DRAFT_ORIGIN as DRAFT_ORIGIN,
    IMPORT_ORIGIN as IMPORT_ORIGIN,
    SIMULATOR_ORIGIN as SIMULATOR_ORIGIN,
    SPLIT_NAMES as SPLIT_NAMES,
    SPLITS as SPLITS,
    WITHHELD as WITHHELD,
    DifficultFrame as DifficultFrame,
    DifficultSplit as DifficultSplit,
    FrameMetadata as FrameMetadata,
    FrameRecord as FrameRecord,
)
from .removal import (
    RemovalResult as RemovalResult,
    remove_frames as remove_frames,
    restore_frames as restore_frames,
)
from .serialization import (
    serialize_difficult_split as serialize_difficult_split,
    serialize_record as serialize_record,
)
from .shared_cache import SharedCache as SharedCache
from .split_description import (
    AUTOMATIC_METHODS as AUTOMATIC_METHODS,
    BLOCK_METHOD as BLOCK_METHOD,
    FRAME_METHOD as FRAME_METHOD,
    IMPORTED_METHOD as IMPORTED_METHOD,
    LISTED_METHOD_PREFIX as LISTED_METHOD_PREFIX,
    RANDOM_METHOD as RANDOM_METHOD,
    TIMED_SEQUENCE_METHOD as TIMED_SEQUENCE_METHOD,
    UNTIMED_SEQUENCE_METHOD as UNTIMED_SEQUENCE_METHOD,
    SplitMethods as SplitMethods,
    format_split_description as format_split_description,
    parse_split_description as parse_split_description,
)
from .storage.catalog import has_dataset as has_dataset, require_dataset as require_dataset
from .storage.encoding import (
    EncodedImages as EncodedImages,
    EncodedMask as EncodedMask,
    decode_mask as decode_mask,
    encode_images as encode_images,
    encode_mask as encode_mask,
)
from .storage.pixel_store import NewPixels as NewPixels, StoredPixels as StoredPixels
from .storage.rows import Action as Action, FrameState as FrameState, MaskDetails as MaskDetails
from .storage.snapshot import (
    Snapshot as Snapshot,
    read_all_records as read_all_records,
    read_current_revision as read_current_revision,
)
from .storage.transaction import Transaction as Transaction, open_transaction as open_transaction
from .store import (
    Store as Store,
    StoreSubset as StoreSubset,
    compute_fingerprint as compute_fingerprint,
    get_difficult_ids as get_difficult_ids,
    get_split_indices as get_split_indices,
    read_frame as read_frame,
    require_frames as require_frames,
)
from .summary import (
    DatasetSummary as DatasetSummary,
    format_counts as format_counts,
    summarize_dataset as summarize_dataset,
)
from .tags import (
    TAG_DESCRIPTIONS as TAG_DESCRIPTIONS,
    TRANSPARENT_TAG as TRANSPARENT_TAG,
    compute_frame_tags as compute_frame_tags,
    compute_image_tags as compute_image_tags,
)
from .undo import UndoResult as UndoResult, undo_last_annotation as undo_last_annotation
from .usable_frames import SplitComposition as SplitComposition, UsableFrames as UsableFrames
from .verify import (
    Corruption as Corruption,
    verify_directory as verify_directory,
    verify_store as verify_store,
)
