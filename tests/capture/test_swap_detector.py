import cv2
import numpy as np
import pytest

from mjuglass.capture.messages import FrameSample
from mjuglass.capture.status import SwapResult
from mjuglass.capture.swap_detector import SwapDetector
from mjuglass.formats.images import encode_jpeg
from tests.helpers import CommandRunner

SAMPLE_COUNT = 3


def evaluate_first_camera(first_samples, second_samples, swap_colors=False):
    detectors = {}
    detectors |= {name: SwapDetector(name, detectors) for name in ("cam1", "cam2")}
    for first, second in zip(first_samples, second_samples, strict=True):
        samples = {"cam1": first, "cam2": second}
        if swap_colors:
            samples["cam1"] = first._replace(encoded_color=second.encoded_color)
            samples["cam2"] = second._replace(encoded_color=first.encoded_color)
        for detector in detectors.values():
            detector.add_samples(samples)
    return detectors["cam1"].evaluate_streams()


@pytest.fixture(scope="module")
def real_cases(real_data, tmp_path_factory):
    """14 cases, in which the two cameras have consecutive frames of different real sequences."""
    sources = ("mju-layout", "tum-sequence")
    cli = CommandRunner(tmp_path_factory.mktemp("real"))
    cli("import", *(real_data / source for source in sources))
    dataset = cli.load_dataset()

    def read_samples(source, start):
        indices = dataset.frames.index[dataset.frames["source"] == source]
        frames = (dataset[index] for index in indices[start : start + SAMPLE_COUNT])
        return [FrameSample(0, encode_jpeg(frame["rgb"]), frame["depth"]) for frame in frames]

    cases = []
    for start in range(0, 21, SAMPLE_COUNT):
        first, second = (read_samples(source, start) for source in sources)
        cases += [(first, second), (second, first)]
    return cases


def test_evaluate_streams_verifies_real_frames(real_cases):
    results = [evaluate_first_camera(*case) for case in real_cases]
    assert SwapResult.SWAPPED not in results
    assert results.count(SwapResult.VERIFIED) >= 10


def test_evaluate_streams_detects_swapped_real_frames(real_cases):
    results = [evaluate_first_camera(*case, swap_colors=True) for case in real_cases]
    assert SwapResult.VERIFIED not in results
    assert results.count(SwapResult.SWAPPED) >= 7


def test_evaluate_streams_is_unknown_without_edges():
    noise = cv2.randn(np.zeros((480, 640, 3), np.uint8), (9, 9, 9), (3, 3, 3))
    sample = FrameSample(0, encode_jpeg(noise), np.full((480, 640), 900, np.uint16))
    samples = [sample] * SAMPLE_COUNT
    assert evaluate_first_camera(samples, samples) is SwapResult.UNKNOWN
