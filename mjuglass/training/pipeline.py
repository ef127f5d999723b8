"""Producing runs: a finished one is reused, an unfinished one resumed, and any other trained."""

import importlib.metadata
import json
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from mjuglass import __version__
from mjuglass.core import (
    ConflictError,
    InvalidInputError,
    WorkspacePaths,
    compute_digest,
    format_count,
    hash_file,
    logger,
)
from mjuglass.dataset import Snapshot, UsableFrames
from mjuglass.models import (
    WEIGHTS_FILE_NAME,
    ModelSpec,
    SavedModel,
    SegmentationNetwork,
    SourceFiles,
    create,
    find_depth_model,
    get_model_spec,
    hash_sources,
    load_weights,
    read_model_description,
    read_model_sources,
    require_depth,
    save_model,
    select_device,
    select_dtype,
    translate_memory_errors,
    trust_model,
    use_random_seed,
)
from mjuglass.runs import (
    PARENT_FRAMES,
    Run,
    RunIdentity,
    RunRecord,
    complete_run,
    gather_objects,
    get_world_size,
    is_rank_zero,
    list_candidate_runs,
    require_no_leakage,
    reserve_run_directory,
    run_on_rank_zero,
)
from mjuglass.splits import SplitOptions, SplitResult, assign_splits, compute_fingerprints
from mjuglass.training.checkpoint import CHECKPOINT_FILE_NAME, TrainingState
from mjuglass.training.data_loader import ResizedFrames
from mjuglass.training.recipes import Hyperparameters, Recipe
from mjuglass.training.resources import warn_if_slow
from mjuglass.training.trainer import can_rank_checkpoints, train_network

_RECORDED_LIBRARIES = ("torch", "timm", "segmentation-models-pytorch", "numpy")
_MIN_FRAMES_PER_PROCESS = 2  # For batch normalization.
_OUT_OF_MEMORY_ADVICE = "Lower batch_size, or width and height, in the recipe."


def prepare_splits(paths: WorkspacePaths, options: SplitOptions | None = None) -> SplitResult:
    """Call `assign_splits` on rank zero, and give all processes the same snapshot."""
    return run_on_rank_zero(lambda: assign_splits(paths.dataset, options))


def train_model(
    paths: WorkspacePaths, model: str, recipe: Recipe, seed: int, parent_path: Path | None = None
) -> Run:
    """Train one model on a workspace, starting from the run at `parent_path` if given.

    Raises:
        DataLeakageError: If the parent was trained on a frame of the test split.
        MjuglassError: The errors of `RunFactory`.
    """
    spec = get_model_spec(model)
    parent = Run.load(paths.find_run(parent_path)) if parent_path else None
    snapshot = prepare_splits(paths).snapshot
    if parent and any(record.split == "test" and record.is_labeled for record in snapshot.records):
        require_no_leakage(parent, UsableFrames(snapshot, "test"))
    factory = RunFactory(paths.runs, snapshot, recipe, parent, find_depth_model([spec.name]))
    (run,) = factory.produce_runs([spec.name], [seed])
    return run


class RunFactory:
    """Produces runs of one recipe on one snapshot. Under torchrun, every process must call it.

    Args:
        runs_directory: The directory that contains the runs.
        snapshot: The dataset, with labeled train and val splits.
        recipe: The recipe.
        parent: The run to fine-tune.
        depth_model: A model that requires depth, so that all runs omit the frames without it.

    Raises:
        NotFoundError: If train or val has no labeled frame.
    """

    def __init__(
        self,
        runs_directory: Path,
        snapshot: Snapshot,
        recipe: Recipe,
        parent: Run | None = None,
        depth_model: str | None = None,
    ) -> None:
        self._runs_directory = runs_directory
        self._snapshot = snapshot
        self._recipe = recipe
        self._parent = parent
        self._train_data = UsableFrames(snapshot, "train", depth_model)
        self._validation_data = UsableFrames(snapshot, "val", depth_model)
        self._resized_frames: ResizedFrames | None = None
        self._sources: dict[str, SourceFiles] = {}

    def produce_runs(self, models: Sequence[str], seeds: Sequence[int]) -> list[Run]:
        """Return a run of each model for each seed. All checks precede any training.

        Raises:
            ConflictError: If the processes have different datasets or recipes.
            InvalidInputError: If a model cannot be trained on this dataset with this recipe.
            TrainingError: If the loss is not finite.
        """
        specs = list(map(get_model_spec, models))
        identities = [self._build_identity(spec, seed) for seed in seeds for spec in specs]
        digest = compute_digest(json.dumps([identity.to_json() for identity in identities]))
        if len(set(gather_objects(digest))) > 1:
            raise ConflictError("The processes differ in dataset or recipe. Share one workspace.")
        finished_runs = run_on_rank_zero(lambda: list(map(self._find_finished_run, identities)))
        jobs = list(zip(identities, finished_runs, strict=True))
        for run in filter(None, finished_runs):
            logger.info("Reusing %s", run.directory)
        pending_models = [identity.model for identity, run in jobs if run is None]
        for model in pending_models:
            self._check_trainable(get_model_spec(model))
        compositions = (self._train_data.composition, self._validation_data.composition)
        if excluded_count := sum(item.excluded_no_depth_count for item in compositions):
            frames = format_count(excluded_count, "frame")
            logger.info("Left out %s of train and val without depth.", frames)
        if get_world_size() == 1:
            warn_if_slow(pending_models, self._recipe, len(self._train_data))
        return [run or self._train_run(identity) for identity, run in jobs]

    def _resolve_config(self, spec: ModelSpec) -> Hyperparameters:
        config = self._recipe.resolve_config(spec.name)
        if not spec.is_trainable:
            size = self._snapshot.size
            return config.model_copy(update={"width": size.width, "height": size.height})
        if self._parent is None:
            return config
        parent_model, architecture = read_model_description(self._parent.directory)
        if parent_model != spec.name:
            raise InvalidInputError(
                f"is a run of {parent_model}, not of {spec.name}.", self._parent.directory
            )
        keys_from_recipe = set(self._recipe.overrides)
        if not spec.has_fixed_input_size:
            keys_from_recipe |= {"width", "height"}
        return config.model_copy(update=architecture.model_dump(exclude=keys_from_recipe))

    def _build_identity(self, spec: ModelSpec, seed: int) -> RunIdentity:
        content_keys = {}
        if spec.is_trainable:
            for split, data in (("train", self._train_data), ("val", self._validation_data)):
                content_keys[split] = sorted(record.content_key for record in data.records)
        parent_digest = None
        if self._parent:
            content_keys[PARENT_FRAMES] = sorted(self._parent.content_keys)
            parent_digest = hash_file(self._parent.directory / WEIGHTS_FILE_NAME)
        code_digest = None
        if spec.is_custom:
            sources = self._sources[spec.name] = read_model_sources(spec.name)
            code_digest = hash_sources(sources)
            trust_model(spec.name, code_digest)
        config = self._resolve_config(spec).model_dump()
        return RunIdentity(spec.name, seed, config, code_digest, parent_digest, content_keys)

    def _find_finished_run(self, identity: RunIdentity) -> Run | None:
        for run in list_candidate_runs(self._runs_directory, identity, self._recipe.name):
            # A key that was added to recipes after the run was trained had its default value.
            config = Hyperparameters().model_dump() | dict(run.record.identity.config)
            has_weights = (run.directory / WEIGHTS_FILE_NAME).is_file()
            if (
                has_weights
                and self._has_valid_checkpoint(run)
                and replace(run.record.identity, config=config) == identity
            ):
                return run
        return None

    def _has_valid_checkpoint(self, run: Run) -> bool:
        is_last_step = not run.history or run.record.best_step == run.history[-1].step
        return is_last_step or can_rank_checkpoints(self._validation_data)

    def _check_trainable(self, spec: ModelSpec) -> None:
        # Even a model that can predict without depth needs some to train its depth branch.
        has_depth = any(record.has_depth for record in self._train_data.records)
        training_spec = replace(spec, requires_depth=spec.uses_depth)
        require_depth(training_spec, has_depth, "the train split", self._snapshot.path)
        batch_size = self._resolve_config(spec).batch_size
        if batch_size < _MIN_FRAMES_PER_PROCESS * get_world_size():
            raise InvalidInputError(
                f"batch_size {batch_size} is shared by {get_world_size()} processes, and each "
                f"needs {_MIN_FRAMES_PER_PROCESS} frames. Increase batch_size in the recipe."
            )

    def _train_run(self, identity: RunIdentity) -> Run:
        config = self._resolve_config(get_model_spec(identity.model))
        with translate_memory_errors(identity.model, _OUT_OF_MEMORY_ADVICE), ExitStack() as locks:
            with use_random_seed(identity.seed):
                network = create(identity.model, config.pretrained and self._parent is None, config)
            if self._parent:
                load_weights(network, self._parent.directory)
            directory = run_on_rank_zero(
                lambda: reserve_run_directory(
                    self._runs_directory, identity, self._recipe.name, locks
                )
            )
            try:
                state = self._fit_network(network, config, identity.seed, directory)
            except BaseException:
                if is_rank_zero() and not (directory / CHECKPOINT_FILE_NAME).exists():
                    shutil.rmtree(directory, ignore_errors=True)  # There is nothing to resume.
                raise
            model = SavedModel(identity.model, config, network)
            return run_on_rank_zero(lambda: self._save_run(directory, identity, model, state))

    def _fit_network(
        self, network: SegmentationNetwork, config: Hyperparameters, seed: int, directory: Path
    ) -> TrainingState:
        if not any(parameter.requires_grad for parameter in network.parameters()):
            return TrainingState()
        if self._resized_frames is None or self._resized_frames.size != config.input_size:
            self._resized_frames = ResizedFrames(self._train_data, config.input_size)
        return train_network(
            network, config, seed, self._resized_frames, self._validation_data, directory
        )

    def _save_run(
        self, directory: Path, identity: RunIdentity, model: SavedModel, state: TrainingState
    ) -> Run:
        device = select_device()
        library_versions = {name: importlib.metadata.version(name) for name in _RECORDED_LIBRARIES}
        record = RunRecord(
            identity=identity,
            recipe_title=self._recipe.title,
            parameter_count=sum(parameter.numel() for parameter in model.network.parameters()),
            best_step=state.best_step,
            training_seconds=state.seconds,
            process_count=get_world_size(),
            device=f"{device.type}, {str(select_dtype(device)).removeprefix('torch.')}",
            simulated_frame_count=sum(record.simulated for record in self._train_data.records),
            versions={"mjuglass": __version__, **library_versions},
            parent_name=self._parent.directory.absolute().name if self._parent else None,
        )
        indices = self._train_data.store_indices + self._validation_data.store_indices
        fingerprints = list(
            compute_fingerprints(
                self._snapshot.read_thumbnails()[indices if identity.content_keys else []]
            )
        )
        if self._parent:
            fingerprints += list(self._parent.read_fingerprints())
        save_model(directory, model, self._sources.get(identity.model))
        run = complete_run(directory, record, state.history, np.array(fingerprints, np.uint8))
        (directory / CHECKPOINT_FILE_NAME).unlink(missing_ok=True)
        return run
