"""Recipes, data loading, losses and the trainer."""
