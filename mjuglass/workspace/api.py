"""`Workspace`: every stage as a method that converts its arguments and delegates."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

# Packages load their modules on first use, so a method loads only the libraries that it needs.
from mjuglass import (
    annotate,
    audit,
    benchmark,
    capture,
    core,
    dataset,
    evaluation,
    exporters,
    formats,
    geometry,
    importers,
    inference,
    runs,
    splits,
    training,
)

if TYPE_CHECKING:
    import threading

    import pandas as pd

    from mjuglass.core import StrPath
    from mjuglass.workspace.status import WorkspaceStatus

    _Paths = StrPath | Iterable[StrPath]
    _Strings = str | Iterable[str]
    _Time = datetime | float | str | None
    _Recipe = StrPath | Mapping[str, Any] | training.Recipe
    _Calibration = StrPath | geometry.Calibration

_FILTER_CONDITIONS = ("name", "camera", "source", "recording", "split")


class Workspace:
    """A directory of recordings, one dataset, runs and reports.

    Each method does what the command of the same purpose does. It prints nothing to stdout, returns
    an immutable result, and raises a subclass of `MjuglassError` for input that the user can fix.
    If only some input files fail, the method completes and issues an `IncompleteResultWarning`.

    A `run` is a `Run`, a path, or the name of a directory in `runs/`. A `recipe` is "paper",
    "quick", "smoke", a YAML file, or a mapping such as `{"base": "quick", "max_steps": 100}`.

    Args:
        directory: The workspace, which the first method that stores something creates.

    Attributes:
        paths: Its files and subdirectories.
    """

    def __init__(self, directory: StrPath = ".") -> None:
        self.paths = core.WorkspacePaths(Path(directory).expanduser())

    @property
    def directory(self) -> Path:
        """The workspace's directory."""
        return self.paths.root

    def __repr__(self) -> str:
        return f"Workspace({str(self.directory)!r})"

    def read_status(self) -> WorkspaceStatus:
        """Return the data card, and the stage to run next."""
        from mjuglass.workspace.status import read_status

        return read_status(self.paths)

    def check_cameras(
        self,
        *,
        source: str = "orbbec",
        camera_count: int | None = None,
        rig: StrPath | None = None,
        fps: float | None = None,
    ) -> capture.DoctorReport:
        """Check the driver, USB and disk, and test the cameras. See `capture_recording`."""
        return capture.check_cameras(
            self.paths,
            source=source,
            camera_count=camera_count,
            rig=_parse_optional_path(rig),
            fps=fps,
        )

    def capture_recording(
        self,
        *,
        source: str | capture.Source = "orbbec",
        camera_count: int | None = None,
        rig: StrPath | None = None,
        duration_seconds: float | None = None,
        fps: float | None = None,
        keep_raw: bool = True,
        stop_event: threading.Event | None = None,
        on_status: Callable[[capture.CaptureStatus], None] | None = None,
    ) -> capture.CaptureStatus | None:
        """Record into `recordings/` until the duration ends or the call is interrupted.

        Args:
            source: "orbbec", "orbbec:BAG", "sim", "sim:SEED" or "replay:PATH".
            camera_count: By default, the rig's cameras, or 2.
            rig: A rig file, instead of the workspace's `rig.yaml`.
            duration_seconds: By default, there is no limit.
            fps: By default, the source's frame rate.
            keep_raw: Whether to store raw depth, which realignment needs.
            stop_event: Ends the recording when it is set.
            on_status: Called about twice per second.

        Returns:
            The final status, or None if no frame was recorded.
        """
        return capture.capture_recording(
            self.paths,
            source=source,
            camera_count=camera_count,
            rig=_parse_optional_path(rig),
            duration_seconds=duration_seconds,
            fps=fps,
            keep_raw=keep_raw,
            stop_event=stop_event,
            on_status=on_status,
        )

    @staticmethod
    def align_depth(
        paths: _Paths,
        *,
        calibration: _Calibration,
        output_directory: StrPath,
        overwrite: bool = False,
    ) -> core.DiagnosticsReport:
        """Align 16-bit raw depth images to the color camera, as PNG files in millimeters."""
        report = importers.align_depth_files(
            core.parse_paths(paths),
            _load_calibration(calibration),
            core.parse_path(output_directory),
            overwrite,
        )
        _warn_about_failures(report)
        return report

    def import_paths(
        self,
        paths: _Paths = (),
        *,
        depth_unit_mm: float | None = None,
        use_depth: bool = True,
        glass_values: Iterable[int | str] = (),
        size: Sequence[int] | None = None,
        all_frames: bool = False,
        target_count: int | None = None,
        calibration: _Calibration | Mapping[str, _Calibration] | None = None,
    ) -> importers.ImportResult:
        """Add frames to the dataset.

        Args:
            paths: Recordings, exports, and directories or zip files of images. By default, what is
                new in `recordings/`.
            depth_unit_mm: Millimeters per value in depth images, if it cannot be inferred.
            use_depth: Whether to import an image set's depth.
            glass_values: The gray levels, palette indices or "#rrggbb" colors that mean glass in
                mask images, if they cannot be inferred.
            size: The (width, height) of a new dataset's frames. By default, 640×480.
            all_frames: Take every recorded frame instead of keyframes.
            target_count: Take about this many recorded frames in total instead of keyframes.
            calibration: Realign recordings with this calibration, or with one per camera name.
        """
        if calibration is not None and not isinstance(calibration, Mapping):
            calibration = {importers.ALL_CAMERAS: calibration}
        options = importers.ImportOptions(
            depth_unit_mm=depth_unit_mm,
            use_depth=use_depth,
            glass_values=_parse_glass_values(glass_values),
            size=core.parse_size(size),
            all_frames=all_frames,
            target_count=target_count,
            calibrations={
                name: _load_calibration(item) for name, item in (calibration or {}).items()
            },
        )
        result = importers.import_paths(self.paths, core.parse_paths(paths), options)
        _warn_about_failures(result.diagnostics)
        return result

    def download_dataset(
        self, name: str, *, base_url: str | None = None, glass_values: Iterable[int | str] = ()
    ) -> importers.ImportResult:
        """Download a published dataset ("mju-glass"), or a mirror at `base_url`, and import it."""
        files = importers.download_dataset(name.lower(), self.paths.downloads, base_url)
        return self.import_paths(files, glass_values=glass_values)

    def label_frames(
        self,
        frames: _Strings = (),
        *,
        count: int = 100,
        glass_labels: _Strings = (),
        background_labels: _Strings = (),
        all_labels: bool = False,
    ) -> annotate.AnnotationResult:
        """Open `frames`, or the next `count` unlabeled ones, in labelme, and import the result.

        The labels are as for `import_annotations`.
        """
        core.check_integer("count", count)
        label_map = _build_label_map(glass_labels, background_labels, all_labels)
        result = annotate.run_labeling_session(
            self.paths, core.parse_strings(frames), count, label_map
        )
        _warn_about_failures(result.diagnostics)
        return result

    def write_annotator_archives(
        self,
        annotators: _Strings,
        *,
        frames: _Strings = (),
        count: int = 500,
        output_directory: StrPath | None = None,
    ) -> tuple[annotate.AnnotatorArchive, ...]:
        """Write a zip file of frames for each annotator, with a small overlap.

        Args:
            annotators: Their names.
            frames: The frames to distribute by id or name. By default, those that need a mask.
            count: About how many of the latter each annotator gets.
            output_directory: By default, `labels/packs/`.
        """
        core.check_integer("count", count)
        return annotate.write_annotator_archives(
            self.paths,
            core.parse_strings(annotators),
            core.parse_strings(frames),
            count,
            _parse_optional_path(output_directory) or self.paths.labels / "packs",
        )

    def import_annotations(
        self,
        paths: _Paths,
        *,
        glass_labels: _Strings = (),
        background_labels: _Strings = (),
        all_labels: bool = False,
        glass_values: Iterable[int | str] = (),
        replace: bool = False,
        accept_empty: bool = False,
        orientation: annotate.Orientation | None = None,
    ) -> annotate.AnnotationResult:
        """Import annotations in any format as masks of the frames that they name.

        Args:
            paths: Files, directories or zip files.
            glass_labels: Labels that mean glass besides "glass". All others are then background.
            background_labels: Labels that do not mean glass.
            all_labels: Take every label as glass.
            glass_values: As for `import_paths`.
            replace: Let an annotation replace a newer mask.
            accept_empty: Take an empty annotation to mean no glass. By default it is skipped.
            orientation: Whether images with an EXIF tag were annotated as "displayed" or as
                "stored", for annotations whose size does not tell.
        """
        options = annotate.AnnotationOptions(
            _build_label_map(glass_labels, background_labels, all_labels),
            _parse_glass_values(glass_values),
            replace,
            accept_empty,
            orientation,
        )
        result = annotate.import_annotations(self.paths.dataset, core.parse_paths(paths), options)
        _warn_about_failures(result.diagnostics)
        return result

    @staticmethod
    def convert_annotations(
        paths: _Paths,
        *,
        output_format: str,
        output_directory: StrPath,
        glass_labels: _Strings = (),
        background_labels: _Strings = (),
        all_labels: bool = False,
        glass_values: Iterable[int | str] = (),
        size: Sequence[int] | None = None,
        overwrite: bool = False,
    ) -> core.DiagnosticsReport:
        """Convert annotations to "png", "labelme", "coco" or "yolo".

        The labels and values are as for `import_annotations`. `size` is the (width, height) for
        YOLO labels whose images are absent.
        """
        options = annotate.ConversionOptions(
            output_format.lower(),
            core.parse_path(output_directory),
            _build_label_map(glass_labels, background_labels, all_labels),
            _parse_glass_values(glass_values),
            core.parse_size(size),
            overwrite,
        )
        report = annotate.convert_annotations(core.parse_paths(paths), options)
        _warn_about_failures(report)
        return report

    def suggest_masks(
        self, run: StrPath | None = None, *, include_test: bool = False
    ) -> annotate.DraftResult:
        """Store a draft for each unlabeled frame, predicted by `run` or else the newest run."""
        return annotate.suggest_masks(self.paths, _parse_optional_path(run), include_test)

    def undo_annotations(self) -> dataset.UndoResult:
        """Revert the last annotation import, labeling session or set of drafts."""
        return dataset.undo_last_annotation(self.paths.dataset)

    def list_mask_history(self, frame: str) -> tuple[dataset.MaskHistoryEntry, ...]:
        """Return the masks and drafts of the frame with that id or name, oldest first."""
        return dataset.list_mask_history(self.paths.dataset, frame)

    def remove_frames(
        self,
        frames: _Strings = (),
        *,
        purge: bool = False,
        dry_run: bool = False,
        **conditions: Any,
    ) -> dataset.RemovalResult:
        """Exclude frames from all splits, exports and later imports.

        Args:
            frames: Ids or names.
            purge: Also erase their pixels and masks, irreversibly.
            dry_run: Only select the frames.
            **conditions: Any of `name` (a glob pattern), `camera`, `source`, `recording`, `split`,
                `after` and `before` (a datetime, an ISO 8601 string or Unix seconds). A frame must
                meet all of them.
        """
        frame_filter = _build_frame_filter(frames, **conditions)
        return dataset.remove_frames(self.paths, frame_filter, purge, dry_run)

    def restore_frames(
        self, frames: _Strings = (), *, dry_run: bool = False, **conditions: Any
    ) -> dataset.RemovalResult:
        """Return removed frames to the dataset. The arguments are as for `remove_frames`."""
        return dataset.restore_frames(
            self.paths, _build_frame_filter(frames, **conditions), dry_run
        )

    def build_splits(
        self,
        *,
        difficult_count: int | None = None,
        recipe: _Recipe = "paper",
        seed: int = 0,
        random: bool = False,
        id_lists: Mapping[str, StrPath] | None = None,
        reset: bool = False,
    ) -> splits.SplitResult:
        """Assign every frame that has no split to train, val or test.

        Args:
            difficult_count: Also train two RGB models, and mine this many difficult test frames.
            recipe: How those models are trained.
            seed: Their seed.
            random: Assign frame by frame, as the paper probably did.
            id_lists: A text file of frame ids or names for any of "train", "val" and "test".
            reset: Discard the existing splits, even imported ones.
        """
        id_files = {split: core.parse_path(path) for split, path in (id_lists or {}).items()}
        options = splits.SplitOptions(reset, random, id_files, difficult_count)
        if difficult_count is None:
            return splits.assign_splits(self.paths.dataset, options)
        with runs.join_process_group():
            return benchmark.build_difficult_split(
                self.paths, options, training.load_recipe(recipe), _parse_seed(seed)
            )

    def audit_dataset(
        self, *, cross_check: bool = False, recipe: _Recipe = "paper"
    ) -> audit.AuditResult:
        """Find leaks, label errors and faulty depth, and tag the difficult frames.

        Args:
            cross_check: First train `lite` on each half of the training split, so that training
                masks are checked too.
            recipe: How those two runs are trained.
        """
        if cross_check:
            audit.train_folds(self.paths, training.load_recipe(recipe))
        return audit.audit_dataset(self.paths)

    def train_model(
        self, model: str, *, recipe: _Recipe = "paper", seed: int = 0, init: StrPath | None = None
    ) -> runs.Run:
        """Train a model, resume its interrupted run, or return its finished one.

        Args:
            model: A built-in model's name, or "package.module:function".
            recipe: The hyperparameters.
            seed: The seed of the initial weights and the batches.
            init: A run to fine-tune.
        """
        with runs.join_process_group():
            return training.train_model(
                self.paths,
                model,
                training.load_recipe(recipe),
                _parse_seed(seed),
                _parse_optional_path(init),
            )

    def list_runs(self) -> pd.DataFrame:
        """Return a table of the finished runs, oldest first."""
        return runs.build_run_table(runs.list_runs(self.paths.runs))

    def evaluate_run(self, run: StrPath, *, split: str = "test") -> evaluation.EvaluationResult:
        """Score a run, or the baseline "holes", on "train", "val", "test" or "difficult"."""
        return evaluation.evaluate_run(self.paths, core.parse_path(run), split.lower())

    def evaluate_predictions(
        self, directory: StrPath, *, split: str = "test"
    ) -> evaluation.EvaluationResult:
        """Score a directory or zip file with one `<id>.png` for each frame of the split."""
        return evaluation.evaluate_predictions(
            self.paths, core.parse_path(directory), split.lower()
        )

    def run_benchmark(
        self, models: _Strings = (), *, seeds: int = 1, recipe: _Recipe = "paper", seed: int = 0
    ) -> benchmark.BenchmarkResult:
        """Train or reuse runs, score them on the test split, and write `reports/`.

        Args:
            models: Models, networks (for their four fusions), "paper" (the default) or "all".
            seeds: The number of runs of each model.
            recipe: The hyperparameters.
            seed: The first of the consecutive seeds.
        """
        core.check_integer("seeds", seeds)
        first_seed = _parse_seed(seed)
        with runs.join_process_group():
            return benchmark.run_benchmark(
                self.paths,
                core.parse_strings(models),
                training.load_recipe(recipe),
                range(first_seed, first_seed + seeds),
            )

    def predict_masks(
        self,
        run: StrPath,
        inputs: _Paths,
        *,
        output_directory: StrPath,
        overlays: bool = False,
        video: bool = False,
        obstacles: bool = False,
        use_depth: bool = True,
        depth_unit_mm: float | None = None,
        rig: StrPath | None = None,
        duration_seconds: float | None = None,
        overwrite: bool = False,
    ) -> inference.PredictionResult:
        """Write a mask, `<name>.png`, for each frame.

        Args:
            run: A run or an ONNX file.
            inputs: Paths as for `import_paths`; or a split's name; or "live", "live:sim" or
                "live:replay:PATH".
            output_directory: Where the outputs go.
            overlays: Also write each color image with its mask overlaid.
            video: Also write an MP4 of the overlays for each camera.
            obstacles: Also write filled depth and a laser scan to `obstacles.mcap`.
            use_depth: False predicts as if the depth stream had failed.
            depth_unit_mm: As for `import_paths`.
            rig: A rig file for live cameras or obstacles, instead of the workspace's `rig.yaml`.
            duration_seconds: How long live cameras run. By default, until interrupted.
            overwrite: Replace output files that differ.
        """
        options = inference.PredictOptions(
            output_directory=core.parse_path(output_directory),
            overlays=overlays,
            video=video,
            obstacles=obstacles,
            overwrite=overwrite,
            use_depth=use_depth,
            depth_unit_mm=depth_unit_mm,
            rig=_parse_optional_path(rig),
            duration_seconds=duration_seconds,
        )
        # These stay strings, because "./test" is a directory and "test" is a split.
        items = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        texts = [os.path.expanduser(item) for item in items]  # noqa: PTH111
        result = inference.predict_masks(self.paths, core.parse_path(run), texts, options)
        _warn_about_failures(result.diagnostics)
        return result

    def load_dataset(
        self,
        split: str | None = None,
        *,
        camera: str | None = None,
        labeled_only: bool = False,
        transform: Callable[[dataset.Sample], Any] | None = None,
        cache: bool = False,
    ) -> dataset.GlassDataset:
        """Return the current frames as a `GlassDataset`, which documents the arguments."""
        return dataset.GlassDataset(
            dataset.Snapshot(self.paths.dataset),
            split,
            camera=camera,
            labelled=labeled_only,
            transform=transform,
            cache=cache,
        )

    def verify_dataset(self, file: StrPath | None = None) -> tuple[dataset.Corruption, ...]:
        """Check the dataset, or the HDF5 export `file`, and return what fails its checksum."""
        if file is None:
            return dataset.verify_directory(self.paths.dataset)
        return dataset.verify_store(dataset.open_store(file))

    def export_dataset(self, layout: str, output: StrPath) -> exporters.ExportResult:
        """Write the dataset to a new path, as "hdf5", "mju", "coco", "yolo" or "labelme"."""
        return exporters.export_dataset(self.paths, layout.lower(), core.parse_path(output))

    def export_onnx(
        self, run: StrPath, output: StrPath, *, size: Sequence[int] | None = None
    ) -> inference.OnnxExportResult:
        """Write a run as an ONNX file for frames of (width, height), by default the dataset's."""
        return inference.export_onnx(
            self.paths, core.parse_path(run), core.parse_path(output), core.parse_size(size)
        )


def _parse_optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else core.parse_path(path)


def _parse_seed(seed: int) -> int:
    core.check_integer("seed", seed, min_value=0)
    return int(seed)  # A NumPy integer cannot be stored as JSON.


def _parse_glass_values(values: Iterable[int | str] | int | str) -> list[int]:
    items = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [formats.parse_mask_value(str(item)) for item in items]


def _load_calibration(calibration: _Calibration) -> geometry.Calibration:
    if isinstance(calibration, geometry.Calibration):
        return calibration
    return geometry.Calibration.load(core.parse_path(calibration))


def _build_label_map(
    glass_labels: _Strings, background_labels: _Strings, all_labels: bool
) -> formats.LabelMap:
    return formats.LabelMap(
        core.parse_strings(glass_labels), core.parse_strings(background_labels), all_labels
    )


def _build_frame_filter(
    frames: _Strings, after: _Time = None, before: _Time = None, **conditions: str | None
) -> dataset.FrameFilter:
    if unknown_names := conditions.keys() - _FILTER_CONDITIONS:
        name = min(unknown_names)
        suggestion = core.format_suggestion(name, [*_FILTER_CONDITIONS, "after", "before"])
        raise core.InvalidInputError(f"There is no condition '{name}'. {suggestion}")
    return dataset.FrameFilter(
        ids=core.parse_strings(frames),
        after=core.parse_time(after),
        before=core.parse_time(before),
        **conditions,
    )


def _warn_about_failures(diagnostics: core.DiagnosticsReport) -> None:
    if failures := diagnostics.failures:
        text = (
            f"{core.format_count(len(failures), 'input')} could not be used. First: {failures[0]}"
        )
        warnings.warn(text, core.IncompleteResultWarning, stacklevel=3)
