"""Benchmark tables and the HTML report."""
