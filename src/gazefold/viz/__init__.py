"""Plotting functions and the shared Matplotlib style."""
