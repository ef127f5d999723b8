"""Split assignment, leakage checks and the difficult ranking."""
