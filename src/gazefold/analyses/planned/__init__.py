"""Planned analyses: time windows, time courses and reliability. No classifier is trained."""
