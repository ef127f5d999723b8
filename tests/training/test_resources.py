import pytest
import torch

from mjuglass.core.messages import NextStep
from mjuglass.models import create
from mjuglass.training import resources
from mjuglass.training.recipes import load_recipe

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def cpu_only(monkeypatch):
    monkeypatch.setattr(resources, "select_device", lambda: CPU)


@pytest.fixture
def slow_warning(monkeypatch, caplog):
    """The message for a `paper` run at 2 seconds per frame."""
    monkeypatch.setattr(resources, "_measure_seconds_per_pixel", lambda *_: 2 / (640 * 480))
    resources.warn_if_slow(["pspnet-rgb"], load_recipe("paper"), frame_count=4320)
    (record,) = caplog.records
    return record.msg


def test_warn_if_slow_estimates_duration(slow_warning):
    assert "about 5 days" in slow_warning.reason


def test_warn_if_slow_suggests_quick_recipe(slow_warning):
    assert slow_warning.next_step is NextStep.USE_QUICK_RECIPE


@pytest.mark.parametrize(("model", "base"), [("lite", "paper"), ("pspnet-rgb", "quick")])
def test_warn_if_slow_ignores_fast_runs(caplog, model, base):
    resources.warn_if_slow([model], load_recipe(base), frame_count=4320)
    assert not caplog.records


def test_warn_if_slow_preserves_random_state():
    expected = torch.get_rng_state()
    recipe = load_recipe({"backbone": "test_resnet", "decoder_channels": 16})
    resources.warn_if_slow(["unet-rgb"], recipe, frame_count=10)
    assert torch.equal(torch.get_rng_state(), expected)


def test_require_step_memory_rejects_oversized_batch(monkeypatch):
    monkeypatch.setattr(resources, "get_available_memory", lambda: 100_000)
    config = load_recipe("smoke").resolve_config("unet-rgb")
    with pytest.raises(MemoryError, match=r"0\.1 MB is free"):
        resources.require_step_memory(create("unet-rgb", False, config), config)


@pytest.mark.parametrize(("views", "is_cached"), [(2, True), (None, False)])
def test_optimize_for_cpu_caches_features_only_for_repeated_views(views, is_cached):
    config = load_recipe({"base": "smoke", "views": views}).resolve_config("large")
    network = create("large", False, config)
    resources.optimize_for_cpu(network, config)
    assert (network.feature_cache is not None) == is_cached


@pytest.mark.parametrize(("batch_size", "expected"), [(4, False), (400, True)])
def test_optimize_for_cpu_checkpoints_gradients_of_large_batch(batch_size, expected):
    config = load_recipe({"base": "smoke", "batch_size": batch_size}).resolve_config("unet-add")
    network = create("unet-add", False, config)
    resources.optimize_for_cpu(network, config)
    assert network.rgb_stream.grad_checkpointing == expected
    assert network.depth_stream.grad_checkpointing == expected


@pytest.mark.parametrize(("setting", "expected"), [(None, False), (False, False), (True, True)])
def test_should_compile_on_cpu_only_on_request(setting, expected):
    config = load_recipe({"compile": setting}).resolve_config("lite")
    assert resources.should_compile(config, CPU, step_count=100_000) == expected
