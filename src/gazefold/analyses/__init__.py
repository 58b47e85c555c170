"""Analyses of a cohort or of an evaluation, one package each."""
