"""Parsing of input files: eye-tracker exports, participant sheets, AOI tables and images."""
