"""Performance by stimulus paradigm."""
