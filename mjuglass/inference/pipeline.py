"""Predicting masks for a stream of frames, and exporting a workspace's run to ONNX."""

import statistics
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mjuglass.core import (
    DEFAULT_SIZE,
    NANOSECONDS_PER_SECOND,
    Diagnostics,
    DiagnosticsReport,
    InvalidInputError,
    Size,
    WorkspacePaths,
    check_positive_number,
    logger,
    require_unused_path,
    resize_color,
    resize_nearest,
    threshold_probability,
    track_progress,
    write_file,
)
from mjuglass.dataset import SPLIT_NAMES, GlassDataset, has_dataset, track_export
from mjuglass.geometry import Rig
from mjuglass.importers import ImportOptions
from mjuglass.inference.predictor import Predictor
from mjuglass.inference.sinks import ImageSink, ObstacleSink, Sink, VideoSink
from mjuglass.inference.sources import InputFrame, InputStream, open_cameras, open_paths, open_split
from mjuglass.models import require_depth

_LATENCY_WINDOW_FRAMES = 1000
_LOG_INTERVAL_SECONDS = 2
_MAX_NOISE_DEPTH_MM = 3000


@dataclass(frozen=True)
class PredictOptions:
    """The keyword arguments of `Workspace.predict_masks`."""

    output_directory: Path
    overlays: bool = False
    video: bool = False
    obstacles: bool = False
    overwrite: bool = False
    use_depth: bool = True
    depth_unit_mm: float | None = None
    rig: Path | None = None
    duration_seconds: float | None = None

    def __post_init__(self) -> None:
        check_positive_number("duration_seconds", self.duration_seconds)


@dataclass(frozen=True)
class PredictionResult:
    """The outcome of predicting a stream.

    Attributes:
        output_directory: Where the masks are.
        backend: What computed them.
        frame_count: The predicted frames.
        simulated_count: Those that are simulated.
        no_depth_count: Those without depth.
        latency_ms: The median time per frame. For live cameras, from arrival to output.
        stale_count: For live cameras, the frames that a newer one replaced.
        unknown_glass_percent: With obstacles, the glass pixels whose distance is unknown.
        diagnostics: The files that were skipped or could not be read.
    """

    output_directory: Path
    backend: str
    frame_count: int
    simulated_count: int
    no_depth_count: int
    latency_ms: float
    stale_count: int | None
    unknown_glass_percent: float | None
    diagnostics: DiagnosticsReport


@dataclass(frozen=True)
class OnnxExportResult:
    """An ONNX file, and the size of the frames that it takes."""

    path: Path
    size: Size


class _StreamMonitor:
    """Counts the predicted frames, and logs the latency of live cameras."""

    def __init__(self, stream: InputStream) -> None:
        self._live_stream = stream.live_stream
        self._last_log_time = 0.0
        self.latencies: deque[float] = deque(maxlen=_LATENCY_WINDOW_FRAMES)
        self.frame_names: list[str] = []
        self.frame_count = 0
        self.simulated_count = 0
        self.no_depth_count = 0

    def add_frame(self, frame: InputFrame, prediction_seconds: float) -> None:
        self.frame_count += 1
        self.simulated_count += frame.metadata.simulated
        self.no_depth_count += frame.depth is None
        if self._live_stream is None:
            self.frame_names.append(frame.name)
            self.latencies.append(prediction_seconds)
            return
        time_ns = round((frame.metadata.timestamp or 0) * NANOSECONDS_PER_SECOND)
        self.latencies.append(self._live_stream.get_seconds_since(time_ns))
        if time.monotonic() - self._last_log_time > _LOG_INTERVAL_SECONDS:
            self._last_log_time = time.monotonic()
            logger.info(
                "%.0f ms from camera to output; frames: %d, dropped as stale: %d",
                1000 * self.latencies[-1],
                self.frame_count,
                self._live_stream.stale_frame_count,
            )


def predict_masks(
    paths: WorkspacePaths, model_path: Path, inputs: Sequence[str], options: PredictOptions
) -> PredictionResult:
    """Write a mask for each frame of `inputs`. See `Workspace.predict_masks`.

    Raises:
        KeyboardInterrupt: If interrupted, except for live cameras, where that ends the stream.
    """
    predictor = Predictor.load(paths.find_run(model_path))
    require_depth(predictor.spec, options.use_depth, "With depth disabled, the input")
    logger.info("Running %s with %s", predictor.model_name, predictor.backend)
    diagnostics = Diagnostics()
    directory = options.output_directory
    with ExitStack() as resources:
        stream = _open_inputs(paths, inputs, options, diagnostics, resources)
        sinks: list[Sink] = []
        obstacle_sink = None
        if options.obstacles:
            rig = stream.rig or _load_rig(paths, options)
            path = directory / "obstacles.mcap"
            obstacle_sink = ObstacleSink(path, stream, rig, options.overwrite, resources)
            sinks.append(obstacle_sink)
        if options.video:
            sinks.append(VideoSink(directory, options.overwrite, resources))
        sinks.append(ImageSink(directory, options.overlays, options.overwrite))
        monitor = _StreamMonitor(stream)
        if (options.overlays or options.video) and has_dataset(paths.dataset):
            resources.enter_context(track_export(paths, directory, monitor.frame_names))
        try:
            _predict_stream(predictor, stream, options.use_depth, sinks, monitor, diagnostics)
        except KeyboardInterrupt:
            if stream.live_stream is None:
                raise
    return PredictionResult(
        output_directory=directory,
        backend=predictor.backend,
        frame_count=monitor.frame_count,
        simulated_count=monitor.simulated_count,
        no_depth_count=monitor.no_depth_count,
        latency_ms=1000 * statistics.median(monitor.latencies or [0]),
        stale_count=stream.live_stream.stale_frame_count if stream.live_stream else None,
        unknown_glass_percent=obstacle_sink.unknown_glass_percent if obstacle_sink else None,
        diagnostics=diagnostics.build_report(),
    )


def _predict_stream(
    predictor: Predictor,
    stream: InputStream,
    use_depth: bool,
    sinks: Sequence[Sink],
    monitor: _StreamMonitor,
    diagnostics: Diagnostics,
) -> None:
    frames = stream.frames
    if stream.frame_count:
        frames = track_progress(frames, "Predicting", stream.frame_count)
    for frame in frames:
        try:
            require_depth(predictor.spec, frame.depth is not None, "it", frame.name)
        except InvalidInputError as error:
            diagnostics.add_failure(error)
            continue
        start_time = time.perf_counter()
        binary_mask = threshold_probability(
            predictor(frame.rgb, frame.depth if use_depth else None)
        )
        prediction_seconds = time.perf_counter() - start_time
        for sink in sinks:
            sink.write_frame(frame, binary_mask)
        monitor.add_frame(frame, prediction_seconds)


def _open_inputs(
    paths: WorkspacePaths,
    inputs: Sequence[str],
    options: PredictOptions,
    diagnostics: Diagnostics,
    resources: ExitStack,
) -> InputStream:
    if not inputs:
        raise InvalidInputError("inputs is empty. Give paths, a split's name or 'live'.")
    keyword = inputs[0] if len(inputs) == 1 else ""
    prefix, _, source = keyword.partition(":")
    if prefix.lower() == "live":
        source = source or "orbbec"
        return open_cameras(paths, source, options.rig, options.duration_seconds, resources)
    if options.duration_seconds:
        diagnostics.add_warning("The duration has no effect, because it limits only live cameras.")
    if options.rig and not options.obstacles:
        diagnostics.add_warning("The rig has no effect without obstacles or live cameras.")
    if keyword.lower() in SPLIT_NAMES:
        is_path = Path(keyword).exists()
        if has_dataset(paths.dataset) or not is_path:
            if is_path:
                logger.info("Using the split '%s'. For the directory, write ./%s", keyword, keyword)
            return open_split(paths, keyword.lower(), read_mounts=options.obstacles)
    input_paths = [Path(text) if Path(text).exists() else paths.root / text for text in inputs]
    import_options = ImportOptions(options.depth_unit_mm, options.use_depth, use_masks=False)
    return open_paths(input_paths, options.output_directory, import_options, diagnostics, resources)


def _load_rig(paths: WorkspacePaths, options: PredictOptions) -> Rig | None:
    if options.rig:
        return Rig.load(options.rig)
    return Rig.load(paths.rig_file) if paths.rig_file.exists() else None


def export_onnx(
    paths: WorkspacePaths, run_path: Path, output: Path, size: Size | None
) -> OnnxExportResult:
    """Export a run, verified against torch on a frame of the dataset, or on noise without one.

    Raises:
        InvalidInputError: If `output` is a directory.
    """
    from mjuglass.inference.onnx_export import convert_to_onnx

    require_unused_path(output)
    if output.is_dir():
        raise InvalidInputError("is a directory. Name a file, such as glass.onnx.", output)
    if has_dataset(paths.dataset) and len(data := GlassDataset(paths.root)):
        sample = data[0]
        rgb, depth = sample["rgb"], sample["depth"]
    else:
        generator = np.random.default_rng(0)
        rgb = generator.integers(0, 256, (*DEFAULT_SIZE.shape, 3), np.uint8)
        depth = generator.integers(0, _MAX_NOISE_DEPTH_MM, DEFAULT_SIZE.shape, np.uint16)
    size = size or Size.from_image(rgb)
    rgb, depth = resize_color(rgb, size), resize_nearest(depth, size)
    write_file(output, convert_to_onnx(paths.find_run(run_path), rgb, depth))
    return OnnxExportResult(output, size)
