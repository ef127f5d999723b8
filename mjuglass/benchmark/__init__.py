"""Recipes, training, evaluation and tables."""
