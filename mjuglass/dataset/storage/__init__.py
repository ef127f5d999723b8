"""The workspace store: HDF5 shards of pixels and one SQLite catalog."""
