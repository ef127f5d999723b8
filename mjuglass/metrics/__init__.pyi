from .bootstrap import (
    ScoreDifference as ScoreDifference,
    compute_paired_differences as compute_paired_differences,
)
from .frame_statistics import (
    STATISTICS_COLUMN_COUNT as STATISTICS_COLUMN_COUNT,
    compute_frame_statistics as compute_frame_statistics,
    get_histograms as get_histograms,
    get_pixel_counts as get_pixel_counts,
    quantize_probability as quantize_probability,
)
from .iou import (
    SCORE_TITLES as SCORE_TITLES,
    Scores as Scores,
    compute_pooled_scores as compute_pooled_scores,
    compute_score_array as compute_score_array,
    format_score as format_score,
)
from .mask_scores import compute_scores as compute_scores
from .per_image import (
    PER_IMAGE_CONVENTIONS as PER_IMAGE_CONVENTIONS,
    PER_IMAGE_TITLES as PER_IMAGE_TITLES,
    PerImageScores as PerImageScores,
    compute_per_image_scores as compute_per_image_scores,
)
from .serialization import (
    serialize_per_image_scores as serialize_per_image_scores,
    serialize_scores as serialize_scores,
)
