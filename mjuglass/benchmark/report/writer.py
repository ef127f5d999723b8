"""Writing a benchmark's report files."""

from collections.abc import Sequence
from dataclasses import replace

from mjuglass.benchmark.aggregation import ScoredRun, aggregate_results
from mjuglass.benchmark.report.html import render_html
from mjuglass.benchmark.report.text import render_csv_files, render_latex, render_markdown
from mjuglass.benchmark.results import BenchmarkResult
from mjuglass.core import WorkspacePaths, compute_digest, write_file, write_json
from mjuglass.dataset import UsableFrames, serialize_difficult_split, track_export
from mjuglass.training import Recipe


def write_reports(
    paths: WorkspacePaths, test_data: UsableFrames, scored_runs: Sequence[ScoredRun], recipe: Recipe
) -> BenchmarkResult:
    """Aggregate the runs and write every format. Other runs or data get other file names."""
    result = aggregate_results(test_data, scored_runs, recipe.title)
    page, shown_ids = render_html(result, scored_runs, test_data)
    digest = compute_digest(
        result.dataset_fingerprint,
        str(serialize_difficult_split(test_data.snapshot.difficult)),
        *(scored.run.name for scored in scored_runs),
    )
    stem = f"benchmark-{recipe.name}-{digest[:8]}"
    texts = {".html": page, ".md": render_markdown(result), ".tex": render_latex(result)}
    texts |= {f"{suffix}.csv": text for suffix, text in render_csv_files(result).items()}
    files = {suffix: paths.reports / f"{stem}{suffix}" for suffix in (*texts, ".json")}
    with track_export(paths, files[".html"], shown_ids):
        for suffix, text in texts.items():
            write_file(files[suffix], text)
    write_json(files[".json"], result.to_json())
    return replace(result, report_paths=tuple(files.values()))
