"""The `normative` method: where each class looked at each moment."""
