"""Evaluation on a single holdout split."""
