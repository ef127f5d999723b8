import pytest

from mjuglass.core.errors import InvalidInputError, NotFoundError
from mjuglass.models.specs import get_model_spec
from mjuglass.training.recipes import Recipe, load_recipe


def load_recipe_text(directory, text, file_name="tuned.yaml"):
    (directory / file_name).write_text(text)
    return load_recipe(directory / file_name)


def test_load_recipe_returns_recipe_unchanged():
    recipe = Recipe("tuned", "quick", {"epochs": 3})
    assert load_recipe(recipe) is recipe


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, Recipe("paper", "paper")),
        ({"base": "Quick"}, Recipe("quick", "quick")),
        ({"base": "quick", "max_steps": "100"}, Recipe("custom", "quick", {"max_steps": 100})),
        ({"max_steps": None}, Recipe("custom", "paper", {"max_steps": None})),
    ],
)
def test_load_recipe_parses_mapping(settings, expected):
    assert load_recipe(settings) == expected


def test_load_recipe_does_not_modify_mapping():
    settings = {"base": "quick"}
    load_recipe(settings)
    assert settings == {"base": "quick"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_step": 3}, "Did you mean 'max_steps'"),
        ({"base": "quik"}, "Did you mean 'quick'"),
        ({"batch_size": 1}, "batch_size"),
        ({"base": None}, "base: has no value"),
        ({"min_scale": 3}, "min_scale=3 exceeds max_scale"),
    ],
)
def test_load_recipe_rejects_invalid_mapping(settings, message):
    with pytest.raises(InvalidInputError, match=message):
        load_recipe(settings)


def test_load_recipe_suggests_closest_name():
    with pytest.raises(NotFoundError, match="Did you mean 'quick'"):
        load_recipe("quik")


@pytest.mark.parametrize(
    ("text", "expected_name"),
    [
        ("base: quick", "quick"),
        ("base: smoke", "quick_changed"),
        ("{base: quick, epochs: 1}", "quick_changed"),
    ],
)
def test_load_recipe_renames_file_that_collides_with_base(tmp_path, text, expected_name):
    assert load_recipe_text(tmp_path, text, "quick.yaml").name == expected_name


@pytest.mark.parametrize("override", ["max_steps: null", "epochs: 50"])
def test_resolve_config_removes_step_limit(tmp_path, override):
    config = load_recipe_text(tmp_path, f"{{base: smoke, {override}}}").resolve_config("unet-rgb")
    assert config.count_steps(frame_count=40) == 50 * 40 / 4


@pytest.mark.parametrize("base", ["paper", "quick"])
def test_resolve_config_keeps_architecture_of_model(base):
    expected = get_model_spec("lite").architecture.model_dump()
    assert load_recipe(base).resolve_config("lite").model_dump(include=set(expected)) == expected


def test_recipe_title_lists_overrides():
    assert load_recipe({"base": "quick", "epochs": 3}).title == "custom (quick with epochs 3)"
