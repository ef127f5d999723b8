"""Random operations, each of which is applied to both a workspace and its reference model."""

import json
import zipfile
from pathlib import Path

import numpy as np

from mjuglass import Workspace
from mjuglass.core import (
    ConflictError,
    DataLeakageError,
    InvalidInputError,
    MjuglassError,
    NotFoundError,
)
from tests.helpers import HEIGHT, SIZE, WIDTH, make_box_mask, make_box_shape
from tests.workspace.stateful import inputs, invariants
from tests.workspace.stateful.model import Origin, TrainedRun, WorkspaceModel

_CUSTOM_MODEL = "threshold_model:build_model"
_FUSION_MODEL = "unet-concat"
_BASELINE = "holes"
_RECIPE = {"base": "smoke", "max_steps": 1, "batch_size": 2}
_MISSING_DATA_ERRORS = (NotFoundError, InvalidInputError)
_MIN_FRAME_COUNT = 12
_MODEL_CODE = """
import torch
from threshold_settings import THRESHOLD


class ThresholdModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(1))

    def forward(self, rgb, depth):
        logits = self.scale * (rgb[:, :1] - rgb.mean((1, 2, 3), keepdim=True) - THRESHOLD)
        return torch.cat([-logits, logits], dim=1)


def build_model():
    return ThresholdModel()
"""


class Environment:
    """What the workspaces of one sequence share: the sources, the model's code and the log.

    `directory` must be the working directory, from which the custom model is imported.
    """

    def __init__(self, directory):
        self.directory = directory
        self.source_directory = directory / "sources"
        self.sources = []
        self.log = []
        self.generator = None
        self._next_number = 0
        (directory / "threshold_model.py").write_text(_MODEL_CODE)
        self.write_model_settings(0)

    def start_step(self, index, generator):
        """Make names depend on `index` only, so that omitting a step leaves the others similar."""
        self.generator = generator
        self._next_number = 100 * index

    def allocate_number(self):
        self._next_number += 1
        return self._next_number

    def allocate_path(self, prefix):
        return self.directory / f"{prefix}{self.allocate_number()}"

    def create_source(self, kind=None):
        kind = kind or self.generator.choice([*inputs.SOURCE_KINDS, "copies"])
        source = inputs.create_source(
            self.generator, self.source_directory, self.allocate_number(), kind, self.sources
        )
        self.sources.append(source)
        return source

    def write_model_settings(self, code_version):
        self.code_version = code_version
        (self.directory / "threshold_settings.py").write_text(f"THRESHOLD = {code_version}e-5\n")


class WorkspaceDriver:
    """The operations on one workspace. One whose precondition is not met does nothing."""

    def __init__(self, environment, directory):
        self.environment = environment
        self.workspace = Workspace(directory)
        self.model = WorkspaceModel()
        self._imported_sources = []
        self._pending_assignments = []

    @property
    def _generator(self):
        return self.environment.generator

    def check_state(self):
        invariants.check_frames(self.model, self.workspace.load_dataset())
        invariants.check_summary(self.model, self.workspace.read_status().summary)

    def import_initial_sources(self):
        for kind in ("photos", "sequence", "clip", "photos"):
            self._import_source(self.environment.create_source(kind))

    def import_new_source(self):
        self._import_source(self.environment.create_source())

    def import_neighbors(self):
        self._import_source(self.environment.create_source("neighbors"))

    def import_test_copies(self):
        """Import copies of frames that the last run saw into test, and perhaps remove those."""
        environment, generator = self.environment, self._generator
        seen_frames = [files for run in self.model.runs[-1:] for files in run.seen_frames]
        originals = [files for files in seen_frames if not files.is_copy]
        if not originals:
            return
        originals = generator.sample(originals, min(len(originals), generator.randint(1, 2)))
        source = inputs.create_test_copies(
            generator, environment.source_directory, environment.allocate_number(), originals
        )
        environment.sources.append(source)
        self._import_source(source)
        names = {files.name for files in originals}
        frames = [frame for frame in self.model.list_frames() if frame.name in names]
        if frames and generator.random() < 0.5:
            self._remove_frames(frames, purge=generator.random() < 0.5)

    def import_existing_source(self):
        self._import_source(self._generator.choice(self.environment.sources))

    def import_edited_source(self):
        source = self._generator.choice(self._imported_sources)
        self._log(f"edit {inputs.edit_source(self._generator, source)}")
        self._import_source(source)

    def merge_export(self):
        """Import the export of a workspace that shares frames with this one, and adopt its run."""
        environment, generator = self.environment, self._generator
        other = WorkspaceDriver(environment, environment.allocate_path("other"))
        # A color file that was edited has another id in a workspace that never had the original.
        shared_sources = [source for source in environment.sources if not source.is_edited]
        sources = generator.sample(shared_sources, min(len(shared_sources), 2))
        sources += map(environment.create_source, ("photos", "copies"))
        for source in sources:
            other._import_source(source)
        other._assign_splits(reset=generator.random() < 0.5)
        if generator.random() < 0.5:
            other._train_model(_CUSTOM_MODEL)
            other.suggest_masks()
            other.review_drafts()
            other.check_state()
            self.model.runs += other.model.runs
        layout = generator.choice(["hdf5", "mju"])
        frames = [
            frame for frame in other.model.list_frames() if frame.is_labeled or layout == "hdf5"
        ]
        if not frames:
            return
        path = environment.allocate_path("export").with_suffix(".h5" if layout == "hdf5" else "")
        other.workspace.export_dataset(layout, path)
        self._log(f"import the {layout} export of {other.workspace.directory.name}")
        conflicts = [self.model.import_exported_frame(frame) for frame in frames]
        self._import_path(path, sum(conflicts))

    def import_drawn_masks(self):
        masks = {frame: inputs.make_mask(self._generator) for frame in self._sample_frames(6)}
        self._import_masks(masks)
        self.model.set_labels({frame: (Origin.PERSON, mask) for frame, mask in masks.items()})

    def import_empty_masks(self):
        """Import a task in which only the first frame was annotated."""
        accept_empty = self._generator.random() < 0.4
        # An empty mask that a frame had before is stale, and an accepted draft may be empty.
        first_frame, *frames = self._sample_frames(5)
        frames = [
            frame
            for frame in frames
            if (frame.has_glass or not frame.is_labeled) and not frame.may_have_had_empty_mask
        ]
        drawn_masks = {first_frame: inputs.make_mask(self._generator)}
        masks = drawn_masks | dict.fromkeys(frames, np.zeros((HEIGHT, WIDTH), np.uint8))
        result = self._import_masks(masks, accept_empty)
        expected_count = 0 if accept_empty else len(frames)
        assert result.empty_count == expected_count, f"wrong empty_count: {result.empty_count}"
        applied_masks = masks if accept_empty else drawn_masks
        self.model.set_labels(
            {frame: (Origin.PERSON, mask) for frame, mask in applied_masks.items()}
        )

    def import_stale_masks(self):
        """Import masks that were since replaced, which must change nothing."""
        masks = {
            frame: self._generator.choice(frame.list_earlier_masks())
            for frame in self.model.list_frames()
            if frame.is_labeled and frame.list_earlier_masks()
        }
        if masks := {frame: mask for frame, mask in masks.items() if mask.any()}:
            self._import_masks(masks)

    def suggest_masks(self):
        if not self.model.runs:
            return
        run = self._generator.choice(self.model.runs)
        self._log(f"suggest with {self._format_run(run)}")
        may_reject_split = self.model.may_reject_split()
        result, error = _capture_error(self.workspace.suggest_masks, run.directory)
        self._check_implicit_split(may_reject_split)
        frames = [
            frame
            for frame in self.model.list_frames()
            if not frame.is_labeled
            and frame.split != "test"
            and not (run.requires_depth and frame.files.depth is None)
        ]
        if not frames:
            _check_error(error, _MISSING_DATA_ERRORS)
            return
        _check_error(error, None)
        wrong_ids = set(result.uncertainties) ^ {frame.id for frame in frames}
        assert not wrong_ids, f"wrong drafted frames: {sorted(wrong_ids)}"
        self.model.set_labels(dict.fromkeys(frames, (Origin.DRAFT, None)))

    def assign_drafts(self):
        """Write an annotator's archive, which `return_drafts` imports in a later step."""
        frames = [
            frame for frame in self.model.list_frames() if frame.has_draft and frame.has_known_label
        ]
        if frames:
            self._log(f"assign {_format_names(frames)}")
            (archive,) = self.workspace.write_annotator_archives(
                "annotator", frames=[frame.id for frame in frames]
            )
            labels = {frame: frame.label for frame in frames}
            self._pending_assignments.append((archive.path, labels))

    def return_drafts(self):
        """Accept, correct or leave untouched each assigned draft that is still a draft."""
        if not self._pending_assignments:
            return
        archive_path, assigned_labels = self._pending_assignments.pop(0)
        with zipfile.ZipFile(archive_path) as archive:
            documents = {
                Path(name).stem.rpartition("~")[2]: json.loads(archive.read(name))
                for name in archive.namelist()
                if "/frames/" in name and name.endswith(".json")
            }
        directory = self.environment.allocate_path("returned")
        directory.mkdir()
        labels, decisions = {}, []
        for frame, label in assigned_labels.items():
            is_current = frame.label is label and frame.has_draft and frame.has_known_label
            if frame.is_removed or not is_current:
                continue
            document = documents[frame.id]
            decision = self._generator.choice(["accept", "accept", "correct", "skip"])
            if decision == "correct":
                box = inputs.make_box(self._generator)
                document["shapes"] = [make_box_shape(*box)]
                labels[frame] = Origin.PERSON, make_box_mask(*box)
            elif decision == "accept" and "accept_draft" in document["flags"]:
                document["flags"]["accept_draft"] = True
                if frame.split != "test":
                    labels[frame] = Origin.ACCEPTED_DRAFT, None
            (directory / f"{frame.id}.json").write_text(json.dumps(document))
            decisions.append(f"{decision} {frame.name}")
        if decisions:
            self._log(f"return drafts: {', '.join(decisions)}")
            self.workspace.import_annotations(directory)
            self.model.set_labels(labels)

    def review_drafts(self):
        self.assign_drafts()
        self.return_drafts()

    def undo_annotations(self):
        self._log("undo")
        _, error = self._capture_atomic_error(self.workspace.undo_annotations)
        _check_error(error, None if self.model.undo_stack else NotFoundError)
        if not error:
            self.model.undo_labels()

    def remove_frames(self, purge=False):
        if len(self.model.list_frames()) < _MIN_FRAME_COUNT:
            return
        self._remove_frames(self._sample_frames(self._generator.randint(1, 5)), purge)

    def purge_frames(self):
        self.remove_frames(purge=True)

    def purge_interval(self):
        sources = [source for source in self.environment.sources if source.name_style]
        if len(self.model.list_frames()) < _MIN_FRAME_COUNT:
            return
        source = self._generator.choice(sources)
        start = self._generator.choice(source.frames).timestamp
        end = start + self._generator.randint(1, 3)
        bounds = {"after": source.format_time(start), "before": source.format_time(end)}
        self._log(f"purge {bounds}")
        frames = [
            frame
            for frame in self.model.frames.values()
            if start <= (frame.files.timestamp or 0) <= end
        ]
        result, error = self._capture_atomic_error(
            self.workspace.remove_frames, purge=True, **bounds
        )
        _check_error(error, None if frames else NotFoundError)
        if frames:
            self._apply_removal(result, frames, purge=True)
            self.model.purged_intervals.append((start, end))

    def restore_frames(self):
        frames = [frame for frame in self.model.frames.values() if frame.is_removed]
        if not frames:
            return
        frames = self._generator.sample(frames, min(len(frames), 5))
        self._log(f"restore {_format_names(frames)}")
        _, error = self._capture_atomic_error(
            self.workspace.restore_frames, [frame.id for frame in frames]
        )
        _check_error(error, ConflictError if all(frame.is_purged for frame in frames) else None)
        for frame in frames:
            frame.is_removed = frame.is_purged

    def build_splits(self):
        self._assign_splits()

    def reset_splits(self):
        self._assign_splits(reset=True, random=self._generator.random() < 0.25)

    def edit_model_code(self):
        """Edit a module that the custom model imports, and train it again."""
        self._log("edit the model's code")
        self.environment.write_model_settings(self.environment.allocate_number())
        self._train_model(_CUSTOM_MODEL)

    def train_model(self):
        model_names = (_CUSTOM_MODEL, _FUSION_MODEL, _BASELINE)
        self._train_model(*self._generator.choices(model_names, (6, 1, 1)))

    def fine_tune_run(self):
        if runs := [run for run in self.model.runs if run.model_name == _CUSTOM_MODEL]:
            self._train_model(_CUSTOM_MODEL, self._generator.choice(runs))

    def evaluate_runs(self):
        for run in self._generator.sample(self.model.runs, min(len(self.model.runs), 3)):
            self._evaluate_run(run, "test")
        baseline = TrainedRun(Path(_BASELINE), _BASELINE, True, [], set(), ())
        run = self._generator.choice([baseline, *self.model.runs[-1:]])
        self._evaluate_run(run, self._generator.choice(["train", "val", "test"]))

    def _log(self, text):
        self.environment.log.append(f"    {self.workspace.directory.name}: {text}")

    def _format_run(self, run):
        return str(run.directory).removeprefix(f"{self.environment.directory}/")

    def _sample_frames(self, count):
        frames = [frame for frame in self.model.list_frames() if frame.has_known_label]
        return self._generator.sample(frames, min(len(frames), count))

    def _capture_atomic_error(self, function, *arguments, **options):
        """Like `_capture_error`, but check that an error leaves the dataset unchanged."""
        records = self.workspace.load_dataset().records
        result, error = _capture_error(function, *arguments, **options)
        if error:
            assert self.workspace.load_dataset().records == records, f"changed despite: {error}"
        return result, error

    def _import_source(self, source):
        self._log(f"import {source}")
        if source not in self._imported_sources:
            self._imported_sources.append(source)
        conflicts = [self.model.import_frame(files, files.split) for files in source.frames]
        self._import_path(source.directory, sum(conflicts))

    def _import_path(self, path, conflict_count):
        result = self.workspace.import_paths(path, size=SIZE)
        invariants.check_frames(self.model, self.workspace.load_dataset())
        assert result.split_conflict_count == conflict_count, (
            f"wrong split_conflict_count: {result.split_conflict_count}, expected {conflict_count}"
        )

    def _import_masks(self, masks, accept_empty=False):
        write_masks = self._generator.choice([inputs.write_png_masks, inputs.write_coco_masks])
        names = [frame.name + ("" if mask.any() else " (empty)") for frame, mask in masks.items()]
        self._log(f"{write_masks.__name__} and import with {accept_empty=}: {', '.join(names)}")
        directory = self.environment.allocate_path("returned")
        write_masks(directory, {frame.id: mask for frame, mask in masks.items()})
        return self.workspace.import_annotations(directory, accept_empty=accept_empty)

    def _remove_frames(self, frames, purge):
        self._log(f"{'purge' if purge else 'remove'} {_format_names(frames)}")
        result = self.workspace.remove_frames([frame.id for frame in frames], purge=purge)
        self._apply_removal(result, frames, purge)

    def _apply_removal(self, result, frames, purge):
        wrong_ids = set(result.frame_ids) ^ {frame.id for frame in frames}
        assert not wrong_ids, f"wrong removed frames: {sorted(wrong_ids)}"
        for frame in frames:
            frame.is_removed = True
            frame.is_purged |= purge

    def _read_splits(self):
        return {record.name: record.split for record in self.workspace.load_dataset().records}

    def _assign_splits(self, reset=False, random=False):
        self._log(f"split with {reset=}, {random=}")
        _, error = self._capture_atomic_error(
            self.workspace.build_splits, reset=reset, random=random
        )
        if error:
            _check_error(
                error, _MISSING_DATA_ERRORS if self.model.may_reject_split(reset) else None
            )
            return
        if reset:
            self.model.reset_splits(random)
        invariants.check_split_assignment(self.model, self._read_splits())

    def _check_implicit_split(self, may_reject_split):
        """Check the splits that `train` and `suggest` assign first, even if they then fail.

        Returns:
            False if the frames were too few, and no split changed.
        """
        splits = self._read_splits()
        is_unchanged = splits == {frame.name: frame.split for frame in self.model.list_frames()}
        if may_reject_split and is_unchanged:
            return False
        invariants.check_split_assignment(self.model, splits)
        return True

    def _train_model(self, model_name, parent=None):
        self._log(f"train {model_name}" + (f" from {self._format_run(parent)}" if parent else ""))
        model = self.model
        may_reject_split = model.may_reject_split()
        result, error = _capture_error(
            self.workspace.train_model, model_name, recipe=_RECIPE, init=parent and parent.directory
        )
        has_splits = self._check_implicit_split(may_reject_split)
        requires_depth = model_name != _CUSTOM_MODEL
        frames = {
            split: model.list_usable_frames(split, requires_depth) for split in ("train", "val")
        }
        if isinstance(error, DataLeakageError) and parent:
            may_reject = model.may_reject_run(parent, model.list_usable_frames("test"))
            _check_error(error, DataLeakageError if may_reject else None)
            return
        _check_error(error, None if has_splits and all(frames.values()) else _MISSING_DATA_ERRORS)
        if not error:
            run = self._add_run(result, parent, {} if model_name == _BASELINE else frames)
            self._evaluate_run(run, "test")

    def _add_run(self, result, parent, frames_by_split):
        """Check the frames, the parent and the directory of a run, and add it to the model."""
        frames = [frame for members in frames_by_split.values() for frame in members]
        for split, members in frames_by_split.items():
            ids = {key.partition(":")[0] for key in result.record.identity.content_keys[split]}
            wrong_ids = ids ^ {frame.id for frame in members}
            assert not wrong_ids, f"wrong {split} frames: {sorted(wrong_ids)}"
        parent_name = parent and parent.directory.name
        assert result.record.parent_name == parent_name, (
            f"wrong parent: {result.record.parent_name}"
        )
        assert ("finetuned" in result.name) == bool(parent), f"wrong name: {result.name}"
        is_custom = result.model == _CUSTOM_MODEL
        run = TrainedRun(
            result.directory,
            result.model,
            requires_depth=not is_custom,
            seen_frames=[frame.files for frame in frames] + (parent.seen_frames if parent else []),
            seen_ids={frame.id for frame in frames} | (parent.seen_ids if parent else set()),
            inputs=(
                self.environment.code_version if is_custom else None,
                {frame.content_key for frame in frames},
            ),
        )
        wrong_ids = {key.partition(":")[0] for key in result.content_keys} ^ run.seen_ids
        assert not wrong_ids, f"wrong frames of the run and its parents: {sorted(wrong_ids)}"
        for other in self.model.runs:
            if other.directory == run.directory:
                assert other.inputs == run.inputs, f"reused run with other inputs: {result.name}"
                return other
        self.model.runs.append(run)
        return run

    def _evaluate_run(self, run, split):
        self._log(f"evaluate {self._format_run(run)} on {split}")
        model = self.model
        result, error = self._capture_atomic_error(
            self.workspace.evaluate_run, run.directory, split=split
        )
        frames = model.list_usable_frames(split, run.requires_depth)
        if not frames:
            _check_error(error, _MISSING_DATA_ERRORS)
        elif error:
            may_reject = split == "test" and model.may_reject_run(run, frames)
            _check_error(error, DataLeakageError if may_reject else None)
        else:
            invariants.check_evaluation(model, result, run.requires_depth)
            leaks = model.list_leaks(run, frames) if split == "test" else []
            assert not leaks, f"leak in a test score: (scored, seen) = {leaks}"
            if run.model_name == _BASELINE:
                invariants.check_baseline_score(frames, result)
        self.environment.log[-1] += f": {type(error).__name__ if error else 'scored'}"


def _format_names(frames):
    return ", ".join(frame.name for frame in frames)


def _capture_error(function, *arguments, **options):
    """Return the result and None, or None and the `MjuglassError` that `function` raised."""
    try:
        return function(*arguments, **options), None
    except MjuglassError as error:
        return None, error


def _check_error(error, expected_types):
    """Check that `error` has one of `expected_types`, or that both are None."""
    if error and not isinstance(error, expected_types or ()):
        raise error
    assert error or not expected_types, f"missing error: expected {expected_types}"
