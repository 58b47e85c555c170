"""Small recordings with known fixations."""

import numpy as np
import polars as pl
from builders import write_study

COLUMNS = 'columns = { time = "t", x = "x", y = "y", stimulus = "shown" }'


def make_samples(*segments, rate_hz=100, noise=0.0, seed=0):
    """Build samples from `(ms, x, y)` segments. `(ms, None, None)` gives null rows and `(ms,)` no rows."""
    edges = np.cumsum([segment[0] for segment in segments])
    time = np.arange(0, edges[-1] - 1e-6, 1000 / rate_hz)
    segment_indices = np.searchsorted(edges, time + 1e-6)
    positions = np.array([segment[1:] or (0, 0) for segment in segments], dtype=float)[segment_indices]
    x, y = (positions + np.random.default_rng(seed).normal(0, noise, positions.shape)).T
    samples = pl.DataFrame({"time_ms": time, "x_px": x, "y_px": y}, nan_to_null=True)
    return concatenate_trials(
        samples.filter(np.array([len(segment) == 3 for segment in segments])[segment_indices])
    )


def concatenate_trials(*tables, participant_id="a"):
    null_string = pl.lit(None, pl.String)
    return pl.concat(
        table.with_columns(
            participant=pl.lit(participant_id), visit=null_string, trial=number, stimulus=null_string
        )
        for number, table in enumerate(tables, start=1)
    )


def simulate_reading(rate_hz, noise, seed=0, count=60):
    """Simulate reading in degrees. Returns samples, fixation midpoints and fixation durations."""
    rng = np.random.default_rng(seed)
    durations, steps = 100 + rng.gamma(3, 42, count), (0.5 + rng.gamma(5, 0.35, count))
    steps *= np.where(rng.random(count) < 0.12, -0.8, 1)
    steps[11::12] = -20
    positions = np.column_stack([np.cumsum(steps), np.cumsum(steps == -20)])
    starts = np.r_[0, np.cumsum(durations[:-1] + 21 + 2.2 * np.abs(steps[1:]))]
    time = np.arange(0, starts[-1] + durations[-1], 1000 / rate_hz)
    knots = np.column_stack([starts, starts + durations]).ravel()
    x, y = (
        np.interp(time, knots, np.repeat(axis, 2)) + rng.normal(0, noise, len(time)) for axis in positions.T
    )
    return (
        concatenate_trials(pl.DataFrame({"time_ms": time, "x_px": x, "y_px": y})),
        starts + durations / 2,
        durations,
    )


def format_export(**stimuli):
    """Return CSV text in the layout of `COLUMNS`, with one trial per stimulus."""
    tables = [
        samples.select(
            t=pl.col("time_ms") + 1e5 * index,
            x="x_px",
            y="y_px",
            shown=pl.lit(name.strip("_") or None, pl.String),
        )
        for index, (name, samples) in enumerate(stimuli.items())
    ]
    return pl.concat(tables).write_csv()


def write_gaze_study(directory, settings="", files=None, **exports):
    """Write a study with one participant per keyword in `exports`, alternately ASD and TD."""
    sheet = "id,group\n" + "".join(
        f"{participant_id},{('ASD', 'TD')[index % 2]}\n" for index, participant_id in enumerate(exports)
    )
    file_contents = {f"gaze/{participant_id}.csv": text for participant_id, text in exports.items()} | (
        files or {}
    )
    return write_study(
        directory,
        sheet,
        data=f'[[gaze]]\nfiles = "gaze/{{participant}}.csv"\n{COLUMNS}\n{settings}',
        files=file_contents,
    )


def index_exclusions(summary):
    return {(row["unit"], row["reason"]): row["by_group"] for row in summary["exclusions"]}
