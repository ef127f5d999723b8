import json
import os
import subprocess
import sys

import pytest

pytest.importorskip("torch")

from mjuglass.runs import distributed

# Each rank writes its observations to RANK.json in the directory that it is given.
SCRIPT = """
import json, logging, os, pathlib, sys, time
import torch
from mjuglass.core.errors import NotFoundError
from mjuglass.core.progress import logger
from mjuglass.runs import distributed

def raise_error():
    raise NotFoundError("is missing.", "file")

result = {}
logger.setLevel(logging.DEBUG)
excepthook = sys.excepthook
with distributed.join_process_group():
    with distributed.join_process_group():
        pass
    result["ranks_after_nested_block"] = distributed.gather_objects(distributed.get_rank())
    result["level_in_block"] = logging.getLevelName(logger.level)
    result["shard"] = distributed.shard_items([0, 1, 2])
    try:
        distributed.run_on_rank_zero(raise_error)
    except NotFoundError as error:
        result["error"] = str(error)
result["state_after_block"] = [
    distributed.get_world_size(), logging.getLevelName(logger.level), sys.excepthook is excepthook
]
for late_rank in ("0", "1"):
    if os.environ["RANK"] == late_rank:
        time.sleep(0.3)
    with distributed.join_process_group():
        result["ranks_after_rejoin"] = distributed.gather_objects(distributed.get_rank())

torch.distributed.init_process_group("gloo")
with distributed.join_process_group():
    pass
result["caller_group"] = [distributed.get_world_size(), logging.getLevelName(logger.level)]
torch.distributed.destroy_process_group()
pathlib.Path(sys.argv[1], os.environ["RANK"] + ".json").write_text(json.dumps(result))
"""


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    """The observations of `SCRIPT` under torchrun, each as a list by rank."""
    directory = tmp_path_factory.mktemp("ranks")
    (directory / "script.py").write_text(SCRIPT)
    torchrun = [sys.executable, "-m", "torch.distributed.run"]
    options = ["--nproc-per-node=2", "--standalone", "--local-addr=127.0.0.1"]
    process = subprocess.run(
        [*torchrun, *options, directory / "script.py", directory],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    results = [json.loads((directory / f"{rank}.json").read_text()) for rank in range(2)]
    return {key: [result[key] for result in results] for key in results[0]}


def test_join_process_group_does_nothing_outside_torchrun():
    with distributed.join_process_group():
        assert distributed.gather_objects("only") == ["only"]


def test_join_process_group_can_be_nested(observations):
    assert observations["ranks_after_nested_block"] == [[0, 1], [0, 1]]


def test_join_process_group_can_be_repeated(observations):
    assert observations["ranks_after_rejoin"] == [[0, 1], [0, 1]]


def test_join_process_group_silences_other_ranks(observations):
    assert observations["level_in_block"] == ["DEBUG", "ERROR"]


def test_join_process_group_restores_process_state(observations):
    assert observations["state_after_block"] == [[1, "DEBUG", True], [1, "DEBUG", True]]


def test_join_process_group_keeps_group_of_caller(observations):
    assert observations["caller_group"] == [[2, "DEBUG"], [2, "DEBUG"]]


def test_shard_items_assigns_each_item_once(observations):
    assert observations["shard"] == [[0, 2], [1]]


def test_run_on_rank_zero_raises_error_on_every_rank(observations):
    assert observations["error"] == ["file: is missing.", "file: is missing."]
