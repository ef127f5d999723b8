"""Array conventions, errors, files, hashing, progress and configuration."""
