"""Detection of recordings and images that occur under more than one participant ID."""
