"""Statistics on arrays: the bootstrap, metrics, group tests and multiple-testing correction."""
