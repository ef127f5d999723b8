from .batch_inference import (
    compute_prediction_statistics as compute_prediction_statistics,
    iterate_predictions as iterate_predictions,
)
from .pipeline import evaluate_predictions as evaluate_predictions, evaluate_run as evaluate_run
from .result import EvaluationResult as EvaluationResult
from .statistics_cache import (
    has_cached_statistics as has_cached_statistics,
    load_statistics as load_statistics,
    read_cached_statistics as read_cached_statistics,
)
