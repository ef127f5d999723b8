"""Recording from cameras: the sources, the daemon that supervises them, and their checks."""
