from .mining import build_difficult_split as build_difficult_split
from .pipeline import run_benchmark as run_benchmark
from .report.text import render_markdown as render_markdown
from .results import (
    BenchmarkResult as BenchmarkResult,
    Comparison as Comparison,
    ModelResult as ModelResult,
)
