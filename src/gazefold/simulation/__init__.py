"""Simulated cohorts with a known effect size."""
