"""Detecting that a camera delivers another camera's color stream, as two Gemini Pros can."""

import math
from collections import deque
from collections.abc import Mapping
from statistics import fmean, median

from mjuglass.capture.messages import FrameSample
from mjuglass.capture.status import SwapResult
from mjuglass.core import MjuglassError
from mjuglass.formats import decode_color
from mjuglass.geometry import edge_correlation

SWAP_FIX = "Connect each camera to its own USB controller, or use USB 2 cables."

_MIN_SAMPLE_COUNT = 3
_MAX_SAMPLE_COUNT = 8
# Unrelated frames score about 0.04, and at most 0.10; matching real ones typically 0.09 to 0.3.
# Reporting a swap discards frames, so it needs _MIN_HIGH_CONFIDENCE_SCORE from one camera, or
# _MIN_MATCH_SCORE from both.
_MIN_MATCH_SCORE = 0.08
_MIN_HIGH_CONFIDENCE_SCORE = 0.11
_MIN_SELF_TO_BEST_SCORE_RATIO = 0.9
_MIN_OTHER_TO_SELF_SCORE_RATIO = 1.6
_MIN_SHIFT_SCORE = 0.2
_SHIFT_TOLERANCE_FRACTION = 0.005


class SwapDetector:
    """Correlates the edges of one camera's depth with those of every camera's color.

    Args:
        camera_name: The camera whose depth is checked.
        detectors: The detectors of all cameras by name, which confirm a swap. The caller may change
            the mapping at any time.
    """

    def __init__(self, camera_name: str, detectors: Mapping[str, "SwapDetector"]) -> None:
        self.camera_name = camera_name
        self._detectors = detectors
        self._alignments: dict[str, deque[edge_correlation.EdgeAlignment]] = {}

    def add_samples(self, samples: Mapping[str, FrameSample]) -> None:
        """Add simultaneous samples, by camera name. A corrupt color image is skipped."""
        depth_edges = edge_correlation.detect_depth_edges(samples[self.camera_name].aligned_depth)
        for name, sample in samples.items():
            try:
                rgb, _ = decode_color(sample.encoded_color, name)
            except MjuglassError:
                continue
            color_edges = edge_correlation.detect_color_edges(rgb)
            alignments = self._alignments.setdefault(name, deque(maxlen=_MAX_SAMPLE_COUNT))
            alignments.append(edge_correlation.measure_edge_alignment(color_edges, depth_edges))

    def compute_scores(self) -> dict[str, float]:
        """Return the mean correlation with the color of each camera that has enough samples."""
        return {
            name: fmean(alignment.score for alignment in alignments)
            for name, alignments in self._alignments.items()
            if len(alignments) >= _MIN_SAMPLE_COUNT
        }

    def estimate_shift(self) -> tuple[float, float] | None:
        """Return the offset of depth from color, as fractions of the image's width and height.

        The result is None if the view has too few edges, or if the samples disagree.
        """
        alignments = self._alignments[self.camera_name]
        shifts = [
            alignment.shift for alignment in alignments if alignment.score >= _MIN_SHIFT_SCORE
        ]
        if len(shifts) < _MIN_SAMPLE_COUNT:
            return None
        dx, dy = map(median, zip(*shifts, strict=True))
        inlier_count = sum(
            math.dist(shift, (dx, dy)) <= _SHIFT_TOLERANCE_FRACTION for shift in shifts
        )
        return (dx, dy) if inlier_count > len(shifts) / 2 else None

    def find_best_match(self) -> str | None:
        """Return the camera whose color likely matches this depth, or None if that is unclear."""
        scores = self.compute_scores()
        if self.camera_name not in scores or scores.keys() != self._alignments.keys():
            return None
        best_name = max(scores, key=scores.__getitem__)
        best_score = scores[best_name]
        self_score = scores[self.camera_name]
        if best_score < _MIN_MATCH_SCORE:
            return None
        if self_score >= _MIN_SELF_TO_BEST_SCORE_RATIO * best_score:
            return self.camera_name
        return best_name if best_score >= _MIN_OTHER_TO_SELF_SCORE_RATIO * self_score else None

    def evaluate_streams(self) -> SwapResult:
        """Return the result for the recent samples. A view without edges gives `UNKNOWN`."""
        match = self.find_best_match()
        if match is None:
            return SwapResult.UNKNOWN
        if match == self.camera_name:
            return SwapResult.VERIFIED
        other_detector = self._detectors.get(match)
        other_match = other_detector.find_best_match() if other_detector else None
        is_mutual = other_match == self.camera_name
        is_certain = (
            self.compute_scores()[match] >= _MIN_HIGH_CONFIDENCE_SCORE and other_match != match
        )
        return SwapResult.SWAPPED if is_mutual or is_certain else SwapResult.UNKNOWN
