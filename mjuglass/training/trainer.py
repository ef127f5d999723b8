"""The training loop."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from mjuglass.core import TrainingError, logger, track_progress
from mjuglass.dataset import GlassDataset
from mjuglass.evaluation import compute_prediction_statistics
from mjuglass.inference import TorchBackend
from mjuglass.metrics import compute_pooled_scores, get_pixel_counts
from mjuglass.models import (
    SegmentationNetwork,
    enable_autocast,
    move_to_device,
    select_device,
    select_dtype,
    use_random_seed,
)
from mjuglass.runs import distributed
from mjuglass.training.augmentation import Batch
from mjuglass.training.checkpoint import (
    LogEntry,
    TrainingState,
    ValidationScores,
    get_mutable_weights,
    restore_checkpoint,
    save_checkpoint,
)
from mjuglass.training.data_loader import RandomStream, ResizedFrames, iterate_batches
from mjuglass.training.losses import compute_segmentation_loss
from mjuglass.training.optimizer import compute_learning_rate, create_optimizer, set_learning_rate
from mjuglass.training.recipes import Hyperparameters
from mjuglass.training.resources import optimize_for_cpu, require_step_memory, should_compile
from mjuglass.training.tensorboard_logger import TensorBoardLogger

_CHECKPOINT_INTERVAL_SECONDS = 30
_TARGET_LOG_ENTRY_COUNT = 100
_MIN_LOG_INTERVAL_STEPS = 5
_MAX_LOG_INTERVAL_STEPS = 50


def train_network(
    network: SegmentationNetwork,
    config: Hyperparameters,
    seed: int,
    train_frames: ResizedFrames,
    validation_data: GlassDataset,
    directory: Path,
) -> TrainingState:
    """Train `network` in place, and leave it with the weights of the best validation mIoU.

    If the validation split cannot rank checkpoints, those are the last weights.

    torch's random state and cuDNN settings are restored before it returns.

    Args:
        network: The initialized network, which is moved to the selected device.
        config: The hyperparameters.
        seed: The seed of the batches and of dropout.
        train_frames: The training split at `config.input_size`.
        validation_data: The validation split.
        directory: The directory for the checkpoint and TensorBoard events. If it has a checkpoint,
            training resumes from it.

    Raises:
        MemoryError: If a step on the CPU would exceed the available memory.
        TrainingError: If the loss or a prediction is not finite.
        UnsupportedVersionError: If a later release wrote the checkpoint.
    """
    trainer = Trainer(network, config, seed, config.count_steps(len(train_frames)))
    return trainer.fit(train_frames, validation_data, directory)


def can_rank_checkpoints(validation_data: GlassDataset) -> bool:
    """Return whether it has both classes. With only one, the best mIoU is to predict only that."""
    records = validation_data.records
    has_glass = any(record.glass_pixels for record in records)
    return has_glass and any(record.background_pixels for record in records)


class Trainer:
    """Prepares a network for the available hardware, and optimizes it.

    Args:
        network: The initialized network, which is modified in place.
        config: The hyperparameters.
        seed: The seed of the batches and of dropout.
        step_count: The total number of steps in the run.

    Attributes:
        device: The device on which the network is trained.
    """

    def __init__(
        self, network: SegmentationNetwork, config: Hyperparameters, seed: int, step_count: int
    ) -> None:
        self.device = select_device()
        self._config = config
        self._seed = seed
        self._step_count = step_count
        self._network = self._set_up_network(network)
        self._eager_forward = self._set_up_data_parallel()
        self._forward, self._compute_loss = self._set_up_compilation()
        self._optimizer = create_optimizer(self._network, config)
        self._scaler = torch.GradScaler(enabled=select_dtype(self.device) == torch.float16)

    def _set_up_network(self, network: SegmentationNetwork) -> SegmentationNetwork:
        move_to_device(network, self.device)
        if self.device.type == "cpu":
            optimize_for_cpu(network, self._config)
        elif distributed.get_world_size() > 1:
            network = nn.SyncBatchNorm.convert_sync_batchnorm(network)
        return network

    def _set_up_data_parallel(self) -> nn.Module:
        if distributed.get_world_size() == 1:
            return self._network
        return nn.parallel.DistributedDataParallel(
            self._network, find_unused_parameters=self._network.may_have_unused_parameters
        )

    def _set_up_compilation(self) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
        """Return the forward function and the loss function, compiled if that saves time."""
        if should_compile(self._config, self.device, self._step_count):
            return torch.compile(self._eager_forward), torch.compile(compute_segmentation_loss)
        return self._eager_forward, compute_segmentation_loss

    def fit(
        self, train_frames: ResizedFrames, validation_data: GlassDataset, directory: Path
    ) -> TrainingState:
        """Run all remaining steps. `train_network` documents the arguments and errors."""
        with use_random_seed(self._seed), _enable_cudnn_benchmark():
            if self.device.type == "cpu":
                require_step_memory(self._network, self._config)
            state = restore_checkpoint(directory, self._network, self._optimizer)
            self._run_loop(state, train_frames, validation_data, directory)
        self._network.load_state_dict(state.best_weights, strict=False)
        return state

    def run_step(self, batch: Batch, learning_rate: float) -> Tensor:
        """Update the weights on one batch, and return its loss without waiting for the device."""
        set_learning_rate(self._optimizer, learning_rate)
        if not self._network.training:
            self._network.train()
        forward = self._forward if self._optimizer.state else self._run_first_forward
        with enable_autocast(self.device):
            logits = forward(batch.rgb, batch.depth)
        loss = self._compute_loss(
            logits, batch.mask, self._config.dice_weight, self._config.glass_weight
        )
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return loss.detach()

    def _run_loop(
        self,
        state: TrainingState,
        train_frames: ResizedFrames,
        validation_data: GlassDataset,
        directory: Path,
    ) -> None:
        steps = range(state.step, self._step_count)
        validation_steps = self._select_validation_steps(len(train_frames))
        log_interval = self._select_log_interval()
        batches = iterate_batches(train_frames, self._config, steps, self._seed, self.device)
        can_rank = can_rank_checkpoints(validation_data)
        if not can_rank:
            logger.warning("The val split lacks glass or background, so the last weights are kept.")
        losses = []
        checkpoint_time = time.monotonic()
        start_time = checkpoint_time - state.seconds

        with closing(batches), closing(TensorBoardLogger(directory, state.step)) as tensorboard:
            for step in track_progress(steps, f"Training {directory.name}", len(steps)):
                self._seed_step(step)
                rate = compute_learning_rate(self._config.learning_rate, step, self._step_count)
                losses.append(self.run_step(next(batches), rate))
                state.step = step + 1
                is_validation_step = state.step in validation_steps
                if state.step % log_interval != 0 and not is_validation_step:
                    continue

                loss = _compute_mean_loss(losses, state.step, directory.name)
                losses.clear()
                scores = None
                if is_validation_step:
                    scores = self._validate_network(validation_data)
                    self._record_validation(state, loss, scores, directory.name, can_rank)
                state.seconds = round(time.monotonic() - start_time, 1)
                entry = _make_log_entry(state, loss, scores)
                state.history.append(entry)
                tensorboard.write_entry(entry)

                is_checkpoint_due = (
                    is_validation_step
                    or time.monotonic() - checkpoint_time > _CHECKPOINT_INTERVAL_SECONDS
                )
                is_finished = state.step == self._step_count
                if is_checkpoint_due and not is_finished and distributed.is_rank_zero():
                    save_checkpoint(directory, self._network, self._optimizer, state)
                    checkpoint_time = time.monotonic()

    def _select_validation_steps(self, frame_count: int) -> set[int]:
        """Return evenly spaced counts of completed steps, the last of which ends the run."""
        # At most once per epoch, or validation would dominate the time of a short run.
        epoch_count = math.ceil(self._step_count * self._config.batch_size / frame_count)
        validation_count = min(self._config.validations, epoch_count)
        return {
            math.ceil(self._step_count * (index + 1) / validation_count)
            for index in range(validation_count)
        }

    def _select_log_interval(self) -> int:
        interval_steps = self._step_count // _TARGET_LOG_ENTRY_COUNT
        return min(max(interval_steps, _MIN_LOG_INTERVAL_STEPS), _MAX_LOG_INTERVAL_STEPS)

    def _seed_step(self, step: int) -> None:
        """Seed augmentation and CPU dropout, so that a run on a CPU resumes exactly."""
        entropy = [self._seed, RandomStream.STEP, step, distributed.get_rank()]
        step_seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.default_generator.manual_seed(step_seed)

    def _run_first_forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        """Run a forward pass that replaces the running statistics of batch normalization.

        Depth features vary far less than the initial statistics assume, and a short run would not
        correct that.
        """
        momenta = {
            layer: layer.momentum
            for layer in self._network.modules()
            if isinstance(layer, nn.BatchNorm2d | nn.SyncBatchNorm)
        }
        for layer in momenta:
            layer.momentum = 1.0
        # A compiled graph would be compiled again for the next momentum.
        logits = self._eager_forward(rgb, depth)
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        return logits

    def _validate_network(self, validation_data: GlassDataset) -> ValidationScores:
        if distributed.get_world_size() > 1:
            # Each process has its own running statistics, and all must score the same model.
            for buffer in self._network.buffers():
                torch.distributed.broadcast(buffer, src=0)
        backend = TorchBackend(self._network, self._config.input_size)
        frame_indices = range(len(validation_data))
        statistics = compute_prediction_statistics(backend, validation_data, frame_indices)
        scores = compute_pooled_scores(get_pixel_counts(statistics))
        return {"iou": scores.iou, "miou": scores.miou, "biou": scores.biou}

    def _record_validation(
        self,
        state: TrainingState,
        loss: float,
        scores: ValidationScores,
        run_name: str,
        can_rank: bool,
    ) -> None:
        """Log the result, and copy the weights into `state` unless earlier ones scored higher."""
        miou = scores["miou"] or 0.0
        logger.info(
            "%s: step %d of %d, loss %.3f, validation mIoU %.2f",
            run_name,
            state.step,
            self._step_count,
            loss,
            miou,
        )
        if miou >= state.best_miou or not can_rank:
            state.best_miou = miou
            state.best_step = state.step
            state.best_weights = {
                key: tensor.clone() for key, tensor in get_mutable_weights(self._network).items()
            }


def _compute_mean_loss(losses: list[Tensor], step: int, run_name: str) -> float:
    """Return the mean of `losses` over all processes.

    Raises:
        TrainingError: If it is not finite.
    """
    loss = fmean(distributed.gather_objects(torch.stack(losses).mean().item()))
    if not math.isfinite(loss):
        raise TrainingError(
            f"the loss stopped being finite: {loss} at step {step}. Lower learning_rate.",
            run_name,
        )
    return loss


def _make_log_entry(state: TrainingState, loss: float, scores: ValidationScores | None) -> LogEntry:
    if scores is None:
        return {"step": state.step, "loss": loss, "seconds": state.seconds}
    return {"step": state.step, "loss": loss, "val": scores, "seconds": state.seconds}


@contextmanager
def _enable_cudnn_benchmark() -> Iterator[None]:
    """Let cuDNN select its fastest algorithms for the fixed batch shape, for the block only."""
    was_enabled = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = was_enabled
