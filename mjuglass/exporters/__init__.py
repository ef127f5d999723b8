"""Dataset layouts for other tools."""
