"""A simulated reading task: one trial per participant at 50 Hz, in arbitrary units, with no screen."""

import numpy as np
import polars as pl
from builders import write_study

_GAZE_CONFIG = """[[gaze]]
files = "{participant}/gaze.txt"
columns = { time = "T", left_x = "LX", left_y = "LY", right_x = "RX", right_y = "RY" }
units = { time = "ms", position = "arbitrary" }"""


def simulate_page_reading(rng, impairment):
    """A higher `impairment` gives shorter saccades, longer fixations and more regressions."""
    saccade_length, duration_factor, regression_factor = (
        np.exp(0.12 * (sign * impairment + rng.normal(0, 0.7))) for sign in (-1, 0.7, 2)
    )
    points = []
    for line in range(8):
        x = 0.0
        while x < 10:
            points += [(x, -0.5 * line)] * max(4, round(rng.gamma(7, 1.8 * duration_factor)))
            x += rng.gamma(6, saccade_length / 6) * (
                -0.6 if rng.random() < min(0.4, 0.15 * regression_factor) else 1
            )
    gaze = np.array(points) * rng.lognormal(0, 0.1, 2) + rng.normal(0, 0.5, 2)
    eyes = np.hstack([gaze + rng.normal(0, 0.03, gaze.shape) for _ in "LR"])
    return pl.DataFrame(eyes, ["LX", "LY", "RX", "RY"]).with_columns(T=20 * pl.row_index())


def write_reading_study(directory, participant_count=40, effect=3.0, seed=0):
    rng = np.random.default_rng(seed)
    sheet = "id,group\n" + "".join(f"c{n},{('TD', 'ASD')[n % 2]}\n" for n in range(participant_count))
    tables = {
        f"c{n}/gaze.txt": simulate_page_reading(rng, effect * (n % 2) + rng.normal())
        for n in range(participant_count)
    }
    files = {
        name: table.write_csv(separator="\t", decimal_comma=True, float_precision=4)
        for name, table in tables.items()
    }
    return write_study(directory, sheet, data=_GAZE_CONFIG, files=files)
