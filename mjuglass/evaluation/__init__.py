"""Scoring runs and prediction files."""
