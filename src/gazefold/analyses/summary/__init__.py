"""Participants, data quality and exclusions by group."""
