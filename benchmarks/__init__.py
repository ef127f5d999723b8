"""Comparisons with baselines. Run one with `python -m benchmarks.<name> --help`."""
