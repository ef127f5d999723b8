"""Sources of frames, and merging them into the dataset."""
