"""Run records and directories."""
