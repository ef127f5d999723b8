"""Rendering the benchmark's tables as Markdown, LaTeX and CSV."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from mjuglass.benchmark.report.tables import ABLATION_TITLES, Table, build_tables, format_heading
from mjuglass.benchmark.results import BenchmarkResult
from mjuglass.dataset import format_counts
from mjuglass.models import get_model_spec

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "β": r"$\beta$", "²": "$^2$"}
)
_MARKDOWN_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "\\`*[]|"}
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
)
_CSV_KEYS = (
    "model",
    "all",
    "difficult",
    "spread",
    "per_image",
    "published",
    "parameters",
    "latency_ms",
)
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def render_markdown(result: BenchmarkResult) -> str:
    """Return all tables, padded so that they are also readable in a terminal."""
    sections = [
        *map(_escape_markdown, format_heading(result)),
        *map(_render_markdown_table, build_tables(result)),
    ]
    return "\n\n".join(sections) + "\n"


def _render_markdown_table(table: Table) -> str:
    columns = []
    for index, cells in enumerate(zip(table.header, *table.rows, strict=True)):
        width = max(map(len, cells))
        is_text = index < table.text_column_count
        title, *body = (cell.ljust(width) if is_text else cell.rjust(width) for cell in cells)
        columns.append([title, "-" * (width - 1) + ("-" if is_text else ":"), *body])
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    return "\n".join([f"## {table.title}", "", *lines, "", *map(_escape_markdown, table.notes)])


def _escape_markdown(text: str) -> str:
    """Return one line without markup, since notes quote the names and text of imported data."""
    return " ".join(text.split()).translate(_MARKDOWN_ESCAPES)


def render_latex(result: BenchmarkResult) -> str:
    """Return all tables as booktabs environments."""

    def render_row(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"

    lines = ["% Needs \\usepackage{booktabs}."]
    for table in build_tables(result):
        caption = " ".join([f"{table.title}: {'. '.join(format_heading(result))}.", *table.notes])
        alignment = ("l" * table.text_column_count).ljust(len(table.header), "r")
        lines += [
            "\n\\begin{table*}\n\\centering\\small",
            f"\\caption{{{caption.translate(_LATEX_ESCAPES)}}}",
            f"\\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            render_row(table.header),
            r"\midrule",
            *map(render_row, table.rows),
            "\\bottomrule\n\\end{tabular}\n\\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def render_csv_files(result: BenchmarkResult) -> dict[str, str]:
    """Return CSV text by the suffix of its file's stem. Every number has its own cell."""
    main_rows = [{key: row[key] for key in _CSV_KEYS} for row in result.to_json()["rows"]]
    rows_by_table = {
        "main": main_rows,
        "ablation": [
            row for row in main_rows if get_model_spec(row["model"]).fusion in ABLATION_TITLES
        ],
        "leads": [comparison.to_json() for comparison in result.comparisons],
    }
    context = {
        "recipe": result.recipe_title,
        "split_kind": result.split_kind,
        "simulated_frames": result.simulated_count,
        "seeds": len(result.seeds),
        "mask_origins": format_counts(result.composition.origin_counts),
        "drafts": result.composition.draft_count,
        "left_out_without_depth": result.composition.excluded_no_depth_count,
    }
    files = {}
    for table in build_tables(result):
        if table.name in rows_by_table:
            rows = [dict(_flatten_row(row | context)) for row in rows_by_table[table.name]]
            files["" if table.name == "main" else f"-{table.name}"] = _render_csv(rows)
    return files


def _flatten_row(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flatten_row(value, f"{prefix}{key}_")
        elif isinstance(value, str):
            # An imported dataset supplies its split kind, which a spreadsheet must not evaluate.
            yield (
                prefix + key,
                f"'{value}" if value.lstrip().startswith(_FORMULA_PREFIXES) else value,
            )
        elif value is not None:
            yield prefix + key, round(value, 4)


def _render_csv(rows: list[dict[str, Any]]) -> str:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return buffer.getvalue()
