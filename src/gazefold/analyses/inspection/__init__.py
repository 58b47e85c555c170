"""Visual inspection of a cohort's gaze: position over time, heat maps and scanpaths."""
