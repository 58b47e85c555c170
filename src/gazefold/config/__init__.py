"""The study file, as immutable values."""
