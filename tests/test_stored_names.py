"""Names in stored files and in --json output are formats: a release may add one, never drop one.

stored/names.json lists those that release 0.1.0 writes for the scenario below.
"""

import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from tests.helpers import (
    HAS_TORCH,
    SIZE_OPTION,
    CommandRunner,
    make_box_shape,
    save_image,
    write_labelme,
    write_mju_set,
)

EXPECTED = json.loads((Path(__file__).parent / "stored/names.json").read_bytes())
# Objects whose keys are the user's data: frame ids, run names, paths, cameras, drop causes.
DATA_KEYED = {"files", "frames", "packs", "uncertainty", "runs", "masks_judged_by", "drops"}
CALIBRATION = {
    "depth": {"width": 64, "height": 48, "fx": 50, "fy": 50, "cx": 32, "cy": 24},
    "color": {"width": 64, "height": 48, "fx": 50, "fy": 50, "cx": 32, "cy": 24},
    "rotation": np.eye(3).tolist(),
    "translation_mm": [0, 0, 0],
}


def collect_keys(value, prefix=""):
    """Return the dotted path of every key in a JSON value."""
    if isinstance(value, list):
        return {key for item in value for key in collect_keys(item, prefix)}
    if not isinstance(value, dict):
        return set()
    keys = set()
    for key, item in value.items():
        is_data = prefix.rstrip(".").rpartition(".")[2] in DATA_KEYED
        path = prefix + ("*" if is_data else key)
        keys |= {path} | collect_keys(item, f"{path}.")
    return keys


def read_keys(path):
    return collect_keys(json.loads(path.read_bytes()))


def collect_capture_names(cli):
    report = cli.run_json("capture", "--source", "sim:1", "--duration", 1)
    names = {"capture --json": collect_keys(report), "recording": set()}
    with next(Path(report["folder"]).glob("*.mcap")).open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        for schema, channel, _, message in reader.iter_decoded_messages():
            names["recording"].add(f"{channel.id} {channel.topic} {schema.name}")
            if schema.name == "std_msgs/msg/String":
                names["recording"] |= collect_keys(json.loads(message.data), f"{channel.topic} ")
    reports = [cli.run_json("import", "--target", 2), cli.run_json("import")]
    names["import --json, recordings"] = collect_keys(reports)
    names["doctor --json"] = collect_keys(cli.run_json("doctor", "--source", "sim", "--cameras", 1))
    return names


def collect_labeling_names(cli, scratch):
    frame_ids = list(cli.load_dataset().frames["id"])
    report = cli.run_json("annotate", "pack", *frame_ids[:2], "--for", "A,B")
    names = {"annotate pack --json": collect_keys(report), "labelme file": set()}
    for index, pack in enumerate(report["packs"]):
        zipfile.ZipFile(pack).extractall(scratch / f"returned/{index}")
    for path in scratch.glob("returned/*/*/frames/*.json"):
        document = json.loads(path.read_bytes())
        names["labelme file"] |= collect_keys(document)
        path.write_text(json.dumps(document | {"shapes": [make_box_shape(2, 2, 30, 30)]}))
    for command in (["import", scratch / "returned"], ["history", frame_ids[0]], ["undo"]):
        names[f"annotate {command[0]} --json"] = collect_keys(cli.run_json("annotate", *command))
    annotation = write_labelme(scratch / "single/image.json", [make_box_shape(1, 1, 9, 9)])
    report = cli.run_json(
        "annotate", "convert", annotation, "--to", "png", "-o", scratch / "converted"
    )
    return names | {"annotate convert --json": collect_keys(report)}


def collect_export_names(cli, scratch):
    names = {
        "export --json": collect_keys(cli.run_json("export", "hdf5", "-o", scratch / "glass.h5"))
    }
    with h5py.File(scratch / "glass.h5") as file:
        members = []
        file.visit_links(members.append)
        names["hdf5 export"] = {*members, f"format={file.attrs['format']}"}
        names["hdf5 export"] |= {*file.attrs, *collect_keys(json.loads(file["description"][()]))}
    cli("export", "labelme", "-o", scratch / "labelme")
    names["manifest"] = read_keys(scratch / "labelme/mjuglass.json")
    names["labelme export"] = read_keys(next(scratch.glob("labelme/images/*/*.json")))
    names["export log"] = read_keys(next(cli.root.glob("dataset/copies/*.json")))
    return names


def collect_training_names(cli, scratch):
    import onnx

    (recipe := scratch / "tiny.yaml").write_text("{base: smoke, max_steps: 2}")
    models = "deeplabv3plus-rgb,pspnet-rgb,pspnet-wff"
    run = cli.root / "runs/pspnet-wff-tiny-0"
    commands = {
        "build-split --difficult": ["build-split", "--difficult", 3, "--recipe", recipe],
        "train": ["train", "pspnet-wff", "--recipe", recipe],
        "evaluate": ["evaluate", run],
        "benchmark": ["benchmark", "--models", models, "--recipe", recipe],
        "predict": ["predict", run, "test", "-o", scratch / "predicted"],
        "export onnx": ["export", "onnx", run, "-o", scratch / "glass.onnx"],
        "annotate suggest": ["annotate", "suggest", run, "--include-test"],
    }
    names = {
        f"{name} --json": collect_keys(cli.run_json(*words)) for name, words in commands.items()
    }
    names["run files"] = {path.name for path in run.glob("[!.e]*")}
    names["run.json"] = read_keys(run / "run.json")
    names["run.json frames"] = set(json.loads((run / "run.json").read_bytes())["frames"])
    names["model.json"] = read_keys(run / "model.json")
    lines = (run / "log.jsonl").read_text().splitlines()
    names["log.jsonl"] = collect_keys([json.loads(line) for line in lines])
    names["tallies.npz"] = set(np.load(run / "tallies.npz"))
    names["onnx metadata"] = {item.key for item in onnx.load(scratch / "glass.onnx").metadata_props}
    names["benchmark json"] = read_keys(next(cli.root.glob("reports/benchmark-*.json")))
    names["benchmark csv"] = {
        f"{path.stem.split('-')[3:]} {column}"
        for path in cli.root.glob("reports/*.csv")
        for column in path.read_text().splitlines()[0].split(",")
    }
    return names


def collect_state_dict_names():
    """Return each model's module paths, down to the layers that timm and torch name."""
    from mjuglass import models

    names = {}
    for model in ("deeplabv3plus-concat", "pspnet-wff", "unet-add", "segvit-rgb", "lite", "large"):
        backbone = "test_vit" if model == "large" else "test_resnet"
        recipe = models.Architecture(backbone=backbone, decoder_channels=16, width=64, height=64)
        keys = models.create(model, False, recipe).state_dict()
        names[f"state dict of {model}"] = {
            ".".join(key.split(".")[: 1 if "_stream." in key else 3]) for key in keys
        }
    return names


def collect_catalog_names(path):
    queries = {
        "catalog schema": "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL",
        "catalog actions": "SELECT action FROM revisions",
        "catalog origins": "SELECT origin FROM masks",
        "catalog split kinds": "SELECT split_kind FROM revisions WHERE split_kind IS NOT NULL",
        "catalog marks": "SELECT rtrim(mark, '0123456789') FROM marks",
    }
    with closing(sqlite3.connect(path)) as connection:
        names = {name: {row[0] for row in connection.execute(sql)} for name, sql in queries.items()}
        for table, column in (("handouts", "json"), ("minings", "json"), ("masks", "notes")):
            rows = connection.execute(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL")
            names[f"catalog {table}"] = collect_keys([json.loads(text) for (text,) in rows])
    return names


def collect_dataset_names(cli, scratch):
    source = write_mju_set(scratch / "mju")
    (source / "notes.txt").write_text("not an image")
    for path in sorted(source.glob("mask/*"))[:2]:
        path.unlink()
    save_image(next(source.glob("mask/*")), np.full((48, 64), 255, np.uint8))
    names = {"import --json": collect_keys(cli.run_json("import", source, *SIZE_OPTION))}
    names["build-split --json"] = collect_keys(cli.run_json("build-split"))
    names |= collect_labeling_names(cli, scratch)
    names |= collect_training_names(cli, scratch)
    names |= collect_export_names(cli, scratch)
    for command in ("info", "audit", "verify"):
        names[f"{command} --json"] = collect_keys(cli.run_json(command))
    names["audit.json"] = read_keys(cli.root / "reports/audit.json")
    names["GlassDataset.frames"] = set(cli.load_dataset().frames)
    frame_id = cli.load_dataset()[0]["id"]
    for options in (["--dry-run"], [], ["--restore"], ["--purge"]):
        report = cli.run_json("remove", frame_id, *options)
        names[" ".join(["remove", *options, "--json"])] = collect_keys(report)
    cli("build-split", "--reset", "--random")
    (id_list := scratch / "test.txt").write_text("\n".join(cli.load_dataset().frames["id"][:9]))
    cli("build-split", "--reset", "--test", id_list)
    (calibration := scratch / "calibration.json").write_text(json.dumps(CALIBRATION))
    report = cli.run_json(
        "align", source / "depth", "--calibration", calibration, "-o", scratch / "out"
    )
    names["align --json"] = collect_keys(report)
    return names | collect_catalog_names(cli.root / "dataset/catalogue.sqlite")


@pytest.fixture(scope="module")
def actual_names(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("names")
    names = collect_dataset_names(CommandRunner(scratch / "images"), scratch)
    names |= collect_capture_names(CommandRunner(scratch / "recorded"))
    return names | collect_state_dict_names()


@pytest.mark.skipif(not HAS_TORCH, reason="the train extra is not installed")
@pytest.mark.parametrize("format_name", EXPECTED)
def test_stored_names_are_unchanged(actual_names, format_name):
    assert set(EXPECTED[format_name]) - actual_names[format_name] == set()
