"""Adapter for scikit-learn classifiers."""
