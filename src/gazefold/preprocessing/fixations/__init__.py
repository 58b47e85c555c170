"""Fixation detection. Each detector maps a `GazeSignal` to the spans of its fixations."""
