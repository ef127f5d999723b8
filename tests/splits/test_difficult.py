import numpy as np

from mjuglass.splits import rank_difficult_frames

# TP, FP, FN and TN, followed by the two boundary counts.
MIOU_100_COUNTS = [5, 0, 0, 5, 0, 0]
MIOU_45_COUNTS = [0, 1, 0, 9, 0, 0]
MIOU_0_COUNTS = [0, 5, 5, 0, 0, 0]


def test_rank_difficult_frames_orders_by_mean_miou_then_id():
    counts_by_run = {
        "first": np.array([MIOU_100_COUNTS, MIOU_45_COUNTS, MIOU_45_COUNTS, MIOU_0_COUNTS]),
        "second": np.array([MIOU_100_COUNTS, MIOU_45_COUNTS, MIOU_45_COUNTS, MIOU_100_COUNTS]),
    }
    frames = rank_difficult_frames(["a", "c", "b", "d"], counts_by_run, count=3)
    assert [(frame.id, frame.miou) for frame in frames] == [("b", 45), ("c", 45), ("d", 50)]
