"""Features computed from one participant's preprocessed recordings."""
