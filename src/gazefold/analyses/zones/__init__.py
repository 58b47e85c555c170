"""Behavioral zones: clusters of short gaze windows. They describe gaze, not emotion."""
