import subprocess
import sys

import pytest

from mjuglass.core.errors import InvalidInputError
from mjuglass.models.specs import NETWORK_NAMES, get_model_spec


def test_specs_load_without_torch():
    code = (
        "import sys; sys.modules['torch'] = None; "
        "from mjuglass.models import MODEL_NAMES, Architecture, specs"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_network_names_are_paper_families():
    assert NETWORK_NAMES == ("deeplabv3plus", "pspnet", "unet", "segvit")


def test_get_model_spec_ignores_letter_case():
    assert get_model_spec("PSPNet-WFF").name == "pspnet-wff"


def test_get_model_spec_keeps_letter_case_of_custom_name():
    spec = get_model_spec("package.module:Network")
    assert (spec.name, spec.is_custom) == ("package.module:Network", True)


@pytest.mark.parametrize("name", ["", "pspnet", "module:", "a/b:function"])
def test_get_model_spec_rejects_unknown_name(name):
    with pytest.raises(InvalidInputError, match="There is no model"):
        get_model_spec(name)


@pytest.mark.parametrize(
    ("name", "uses_depth", "requires_depth"),
    [
        ("unet-rgb", False, False),
        ("unet-add", True, True),
        ("holes", True, True),
        ("lite", True, False),
        ("large-rgb", False, False),
    ],
)
def test_model_spec_declares_depth_requirement(name, uses_depth, requires_depth):
    spec = get_model_spec(name)
    assert (spec.uses_depth, spec.requires_depth) == (uses_depth, requires_depth)
