"""Inspection of a data directory to propose its study file."""
