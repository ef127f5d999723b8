"""Glass as obstacles for a planner."""
