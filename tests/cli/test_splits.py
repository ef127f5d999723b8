import pytest

from mjuglass import Workspace, core


@pytest.fixture
def frame_ids(populated_workspace):
    return [record.id for record in populated_workspace.load_dataset().records]


def write_id_list(path, frame_ids):
    path.write_text("\n".join(frame_ids))
    return path


def test_build_split_prints_split_counts(populated_cli):
    # Of ten sequences with four frames each, three are 30%, and one is nearest to 7%.
    assert populated_cli("build-split").splitlines() == [
        "Frames  40 at 64×48",
        "Splits  train 24, val 4, test 12 (by time group)",
    ]


def test_build_split_random_option_splits_frame_by_frame(populated_cli):
    assert populated_cli.run_json("build-split", "--random") == {
        "frames": 40,
        "simulated": 0,
        "splits": {"train": 25, "val": 3, "test": 12},
        "split_kind": "at random, so near copies are on both sides",
        "difficult_without_glass": 0,
        "near_copies": [],
    }


def test_build_split_list_options_define_their_splits(cli, frame_ids, tmp_path):
    ids_by_split = {"train": frame_ids[:30], "val": frame_ids[30:34], "test": frame_ids[34:]}
    options = []
    for split, split_ids in ids_by_split.items():
        options += [f"--{split}", write_id_list(tmp_path / f"{split}.txt", split_ids)]
    cli("build-split", *options)
    for split, split_ids in ids_by_split.items():
        assert cli.load_dataset(split).frames["id"].tolist() == split_ids


def test_build_split_conflict_suggests_reset_option(cli, workspace, frame_ids, tmp_path):
    workspace.build_splits()
    list_path = write_id_list(tmp_path / "test.txt", frame_ids[:1])
    assert "'mjuglass build-split --reset'" in cli.run_failing("build-split", "--test", list_path)


def test_build_split_reset_option_discards_splits(cli, workspace, frame_ids, tmp_path):
    workspace.build_splits()
    cli("build-split", "--reset", "--test", write_id_list(tmp_path / "test.txt", frame_ids[:1]))
    assert cli.load_dataset("test").frames["id"].tolist() == frame_ids[:1]


def test_build_split_rejects_random_with_id_list(cli, tmp_path):
    output = cli.run_failing("build-split", "--random", "--test", tmp_path / "test.txt")
    assert "--random or lists of ids, not both" in output


@pytest.mark.parametrize("option", [("--seed", 1), ("--recipe", "smoke")])
def test_build_split_warns_about_training_option_without_difficult(populated_cli, option):
    assert "no effect without --difficult" in populated_cli("build-split", *option)


@pytest.mark.parametrize(("count_arguments", "expected_count"), [([], 400), ([5], 5)])
def test_build_split_passes_mining_options(
    populated_cli, monkeypatch, count_arguments, expected_count
):
    build_splits = Workspace.build_splits
    arguments = {}

    def build_splits_without_mining(workspace, **keywords):
        arguments.update(keywords)
        return build_splits(workspace)

    monkeypatch.setattr(Workspace, "build_splits", build_splits_without_mining)
    monkeypatch.setattr(core, "retain_freed_memory", lambda: None)
    populated_cli("build-split", "--difficult", *count_arguments, "--recipe", "smoke", "--seed", 3)
    assert arguments["difficult_count"] == expected_count
    assert arguments["recipe"] == "smoke"
    assert arguments["seed"] == 3
