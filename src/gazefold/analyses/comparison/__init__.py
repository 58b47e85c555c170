"""Several methods side by side: variation between folds, computation time, and sweeps of a setting."""
