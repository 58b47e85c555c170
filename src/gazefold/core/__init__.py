"""Data types shared by every package."""
