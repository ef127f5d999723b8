from functools import partial
from pathlib import Path

import numpy as np
import pytest

from mjuglass.core.arrays import Size
from mjuglass.core.diagnostics import SkipReason
from mjuglass.formats.annotations import discovery, labelme
from mjuglass.formats.annotations.base import Annotation, AnnotationReader
from tests.formats.annotations.helpers import load_annotations, load_failure, load_masks
from tests.helpers import make_box_mask, make_box_shape, make_frame, save_image, write_labelme


class SizeFormat:
    """A format whose files hold only a width and a height."""

    FORMAT = "size"
    SUFFIXES = frozenset({".size"})
    IS_SELF_CONTAINED = True

    def accepts_file(self, file, context):
        return True

    def create_readers(self, files, context):
        for file in files:
            location, stem = str(file.entry), file.entry.stem
            size = Size(*map(int, file.text.split()))
            parse = partial(Annotation, location, self.FORMAT, [stem], size)
            yield AnnotationReader(location, self.FORMAT, stem, parse)


def test_search_reports_invalid_files_and_reads_the_rest(tmp_path):
    write_labelme(tmp_path / "valid.json", [make_box_shape(2, 2, 9, 9)])
    write_labelme(tmp_path / "nan.json", [make_box_shape(0, 0, float("nan"), 5)])
    (tmp_path / "truncated.json").write_text('{"shapes": [')
    (tmp_path / "nested.json").write_text("[" * 100_000)
    (tmp_path / "entity.xml").write_text(
        '<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>'
    )
    masks, diagnostics = load_annotations(tmp_path)
    failed_names = sorted(Path(failure.location).name for failure in diagnostics.failures)
    assert failed_names == ["entity.xml", "nan.json", "nested.json", "truncated.json"]
    np.testing.assert_equal(masks, {"valid": make_box_mask(2, 2, 9, 9)})


def test_search_skips_unrecognized_file_in_directory(tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    _, diagnostics = load_annotations(tmp_path)
    assert diagnostics.skipped == {SkipReason.NOT_ANNOTATION: [str(tmp_path / "settings.json")]}


def test_search_rejects_unrecognized_explicit_file(tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    assert "is not in a supported annotation format" in load_failure(tmp_path / "settings.json")


def test_search_skips_annotated_image(tmp_path):
    write_labelme(tmp_path / "a.json", [])
    image_path = save_image(tmp_path / "a.png", make_frame(0)[0])
    _, diagnostics = load_annotations(tmp_path)
    assert diagnostics.skipped == {SkipReason.IMAGE_OF_ANNOTATION: [str(image_path)]}


def test_search_reads_format_added_to_table(tmp_path, monkeypatch):
    formats = (SizeFormat(), *discovery.ANNOTATION_FORMATS)
    monkeypatch.setattr(discovery, "ANNOTATION_FORMATS", formats)
    (tmp_path / "a.size").write_text("5 3")
    assert load_masks(tmp_path)["a"].shape == (3, 5)


@pytest.mark.parametrize("error_type", [TypeError, AttributeError, KeyError])
def test_search_does_not_report_parser_bug_as_invalid_file(tmp_path, monkeypatch, error_type):
    def raise_error(points):
        raise error_type

    monkeypatch.setattr(labelme, "create_inclusive_polygon", raise_error)
    with pytest.raises(error_type):
        load_annotations(write_labelme(tmp_path / "a.json", [make_box_shape(2, 2, 9, 9)]))
