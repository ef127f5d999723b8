import pytest

from mjuglass import InvalidInputError, Workspace
from tests.annotate.helpers import read_annotation
from tests.helpers import make_box_shape, write_labelme


@pytest.mark.parametrize(
    ("key", "value"), [("group_id", "1"), ("flags", {"a": 1}), ("description", 3)]
)
def test_convert_annotations_drops_field_that_labelme_rejects(tmp_path, key, value):
    path = write_labelme(tmp_path / "frame.json", [make_box_shape(3, 4, 20, 30) | {key: value}])
    Workspace.convert_annotations(path, output_format="labelme", output_directory=tmp_path / "out")
    (shape,) = read_annotation(tmp_path / "out/frame.json")["shapes"]
    assert not shape.get(key)
    assert sorted(shape["points"]) == [[3, 4], [3, 30], [20, 4], [20, 30]]


def test_convert_annotations_rejects_unknown_format(tmp_path):
    with pytest.raises(InvalidInputError, match="Did you mean 'coco'"):
        Workspace.convert_annotations(tmp_path, output_format="cocoo", output_directory=tmp_path)
