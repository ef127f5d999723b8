"""Finding what is wrong with a dataset. Each module looks for one family of faults."""
