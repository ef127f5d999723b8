"""Orbbec cameras, through SDK v1 or v2."""
