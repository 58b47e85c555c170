"""Sensitivity of the results to the training seed."""
