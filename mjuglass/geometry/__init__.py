"""Camera calibration, rigs and depth-to-color alignment."""
