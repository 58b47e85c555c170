"""Readers of eye-tracker exports, one module for each format."""
