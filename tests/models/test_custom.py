import sys

import pytest
import torch

from mjuglass.core.errors import InvalidInputError
from mjuglass.models import create
from mjuglass.models.custom import TRUST_VARIABLE, read_model_sources, require_trusted_model

MODULE_SOURCES = {
    "build_helper": "KERNEL_SIZE = 1",
    "forward_helper": "SCALE = 2",
    "user_model": """
import torch

class Network(torch.nn.Module):
    def __init__(self):
        import build_helper

        super().__init__()
        self.rgb_stream = torch.nn.Conv2d(3, 2, build_helper.KERNEL_SIZE)
        self.depth_head = torch.nn.Conv2d(1, 2, 1)

    def forward(self, rgb, depth):
        import forward_helper

        return forward_helper.SCALE * self.rgb_stream(rgb) + self.depth_head(depth)

class WrongShape(torch.nn.Module):
    def forward(self, rgb, depth):
        return rgb
""",
}
INPUTS = (torch.zeros(1, 3, 8, 8), torch.zeros(1, 1, 8, 8))


@pytest.fixture(autouse=True)
def code_directory(tmp_path, monkeypatch):
    """The working directory, which holds the user's modules and is not on `sys.path`."""
    for name, source in MODULE_SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    yield tmp_path
    for name in MODULE_SOURCES:
        sys.modules.pop(name, None)


def test_custom_network_imports_sibling_modules_after_directory_change(monkeypatch, code_directory):
    network = create("user_model:Network")
    monkeypatch.chdir(code_directory.parent)
    assert network(*INPUTS).shape == (1, 2, 8, 8)


@pytest.mark.parametrize("is_already_listed", [False, True])
def test_custom_network_restores_sys_path(code_directory, is_already_listed):
    if is_already_listed:
        sys.path.insert(0, str(code_directory))
    expected = list(sys.path)
    create("user_model:Network")(*INPUTS)
    read_model_sources("user_model:Network")
    assert sys.path == expected


def test_custom_network_compiles_user_module_as_one_graph():
    graphs = []

    def record_graph(graph, example_inputs):
        graphs.append(graph)
        return graph

    torch.compile(create("user_model:Network"), backend=record_graph)(*INPUTS)
    assert [graph.code.count("torch.conv2d(") for graph in graphs] == [2]


def test_custom_network_treats_stream_attributes_as_backbone():
    network = create("user_model:Network")
    assert set(network.get_backbone_parameters()) == set(network.model.rgb_stream.parameters())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("user_model:Missing", "cannot be imported"),
        ("torch.nn:Conv2d", "must be callable with no arguments"),
        ("builtins:dict", "returned dict, not a torch module"),
        ("torch.nn:ReLU", r"must take \(rgb, depth\)"),
        ("user_model:WrongShape", r"returned \(1, 3, 8, 8\)"),
    ],
)
def test_custom_network_rejects_contract_violation(name, message):
    with pytest.raises(InvalidInputError, match=message):
        create(name)(*INPUTS)


def test_require_trusted_model_rejects_unknown_code(code_directory):
    with pytest.raises(InvalidInputError, match="needs the code 'user_model:Network'"):
        require_trusted_model("user_model:Network", code_directory)


def test_require_trusted_model_accepts_listed_code(code_directory, monkeypatch):
    monkeypatch.setenv(TRUST_VARIABLE, "other:build,user_model:Network")
    require_trusted_model("user_model:Network", code_directory)
