import csv
import re

import pytest


@pytest.fixture
def read_report(two_seed_result):
    def read_text(name_suffix):
        (path,) = [path for path in two_seed_result.report_paths if path.name.endswith(name_suffix)]
        return path.read_text("utf-8")

    return read_text


def test_report_paths_lists_all_written_files(two_seed_result, two_seed_workspace):
    paths = two_seed_result.report_paths
    assert set(paths) == set(two_seed_workspace.paths.reports.iterdir())
    assert {path.suffix for path in paths} == {".html", ".md", ".tex", ".csv", ".json"}


def test_every_report_names_split_kind(two_seed_result):
    for path in two_seed_result.report_paths:
        assert "by time group" in path.read_text("utf-8"), path.name


@pytest.mark.parametrize("suffix", [".md", ".tex", ".html"])
def test_report_shows_published_scores_with_caveat(read_report, suffix):
    text = read_report(suffix)
    assert "(90.47)" in text
    assert "split is unpublished" in text


def test_markdown_report_names_recipe(read_report):
    assert "Recipe smoke" in read_report(".md")


def test_ablation_csv_has_row_for_each_model(read_report):
    assert len(list(csv.DictReader(read_report("-ablation.csv").splitlines()))) == 2


def test_html_report_has_scores_by_camera(read_report):
    assert "cam2 (6)" in read_report(".html")


def test_html_report_has_fusion_weights_by_block(read_report):
    assert "block 4" in read_report(".html")


def test_html_report_is_self_contained(read_report):
    assert not re.search(r'(src|href)="(?!data:)', read_report(".html"))
