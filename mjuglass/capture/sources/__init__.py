"""The sources of frames: one module per kind of camera, and one table in `factory`."""
