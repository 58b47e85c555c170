"""The audit of an evaluation: confounder baselines, leakage, permutation tests and subgroups."""
