import numpy as np

from mjuglass.metrics.bootstrap import compute_paired_differences

GROUP_COUNT = 30
FRAMES_PER_GROUP = 10
GLASS_PIXELS = 1000
BACKGROUND_PIXELS = 5000
BASELINE_TRUE_POSITIVES = 600


def create_counts(tp):
    """Return the pixel counts of frames with `tp` true positives and no false positives."""
    columns = 0, GLASS_PIXELS - tp, BACKGROUND_PIXELS, tp, GLASS_PIXELS
    return np.stack(np.broadcast_arrays(tp, *columns), axis=-1)


def simulate_iou_difference(rng, true_difference_percent, seed_count=3):
    """Compare two models whose difference varies randomly with the group and the seed."""
    group_noise = np.repeat(rng.normal(0, 60, GROUP_COUNT), FRAMES_PER_GROUP)
    noise = group_noise + rng.normal(0, 10, (seed_count, 1))
    baseline_tp = np.full_like(noise, BASELINE_TRUE_POSITIVES)
    tp = baseline_tp + GLASS_PIXELS * true_difference_percent / 100 + noise
    groups = np.repeat(np.arange(GROUP_COUNT), FRAMES_PER_GROUP).astype(str)
    return compute_paired_differences(create_counts(tp), create_counts(baseline_tp), groups)["iou"]


def test_paired_differences_rarely_report_noise_as_significant():
    rng = np.random.default_rng(0)
    verdicts = [simulate_iou_difference(rng, 0).verdict for _ in range(60)]
    assert verdicts.count("within noise") >= 55


def test_paired_differences_detect_true_difference():
    difference = simulate_iou_difference(np.random.default_rng(0), 10)
    assert difference.verdict == "better"
    assert difference.low < 10 < difference.high


def test_paired_differences_are_inconclusive_with_one_seed():
    difference = simulate_iou_difference(np.random.default_rng(0), 10, seed_count=1)
    assert difference.verdict == "one seed cannot tell"


def test_paired_differences_stay_within_range_of_scores():
    tp = np.array([[1000, 900], [0, 100]])  # Two seeds and two groups that disagree.
    counts, baseline_counts = create_counts(tp), create_counts(GLASS_PIXELS - tp)
    differences = compute_paired_differences(counts, baseline_counts, ["first", "second"])
    assert (differences["iou"].low, differences["iou"].high) == (-100, 100)
    assert all(-100 <= item.low <= item.mean <= item.high <= 100 for item in differences.values())
