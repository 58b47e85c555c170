"""Group differences in features."""
