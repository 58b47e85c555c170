"""Stacked ridge classifiers on several feature views."""
