"""Speed and memory of `gazefold zones`.

1. Windowing, against pandas `groupby().apply` on the same 100 simulated children (60 Hz, 10% lost), already
   in memory. pandas computes the paper's features, and the result is checked against `--as-published`.
   The default does more work (gaps, spikes, fixations), and is timed against the same pandas code.
2. With `--million` instead: the peak memory of the command on a million windows, which are 60 million BeGaze
   rows at 60 Hz. The 1,000 exports are hard links to those of 20 simulated children. It takes some minutes.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from timing import measure_cold_command, measure_seconds, print_figure, print_ratio

from gazefold import Simulation, simulate_study
from gazefold.analyses.zones.windows import compute_window_features

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))

from zone_builders import make_recordings, simulate_state_samples  # noqa: E402


def compute_pandas_window(window: pd.DataFrame) -> pd.Series:
    x, y, time_ms = window["written_x_px"], window["written_y_px"], window["time_ms"]
    velocity = np.sqrt(x.diff() ** 2 + y.diff() ** 2) / time_ms.diff()
    return pd.Series(
        {
            "tracking_ratio_mean": window["tracking_ratio"].mean(),
            "gaze_dispersion": np.sqrt(x.var() + y.var()),
            "fixation_time_ms": (window["event"] == "fixation").mean() * (time_ms.max() - time_ms.min()),
            "pupil_mean": window["pupil_mm"].mean(),
            "mean_vel": velocity.mean(),
            "vel_p90": velocity.quantile(0.9),
            "motion_ratio": (velocity > 0).mean(),
        }
    )


def compute_pandas_windows(samples: pd.DataFrame) -> pd.DataFrame:
    trial = ["participant", "trial"]
    since_start = samples["time_ms"] - samples.groupby(trial)["time_ms"].transform("min")
    return samples.assign(window=since_start // 1000).groupby([*trial, "window"]).apply(compute_pandas_window)


def benchmark_windowing() -> None:
    written = pl.col("x_px", "y_px").fill_null(0).name.prefix("written_")
    samples = simulate_state_samples(100, 60, lost=0.1).with_columns(written, tracking_ratio=90.0)
    recordings, table = make_recordings(samples), samples.to_pandas()
    results = []
    peer_s = measure_seconds(lambda: results.append(compute_pandas_windows(table)), repeats=1, warm_up=False)
    windows = compute_window_features(recordings, [1000], as_published=True)[1000]
    np.testing.assert_allclose(windows.select(*results[0].columns).to_numpy(), results[0], atol=1e-6)
    for name, as_published in (("as published", True), ("default", False)):
        elapsed_s = measure_seconds(
            lambda as_published=as_published: compute_window_features(recordings, [1000], as_published)
        )
        print_ratio(f"{windows.height:,} windows, {name}", elapsed_s, "pandas", peer_s, goal=20)


def write_large_study(directory: Path, participant_count: int, distinct_count: int = 20) -> Path:
    """Write a study in which each participant has 1,000 s of gaze."""
    simulation = Simulation(
        cases=distinct_count // 2, controls=distinct_count // 2, stimuli=20, trial_ms=50_000
    )
    study = simulate_study(directory, simulation)
    exports = sorted((directory / "exports").iterdir())
    (directory / "links").mkdir()
    for index in range(participant_count):
        (directory / "links" / f"C{index}.csv").hardlink_to(exports[index % distinct_count])
    rows = (
        f"C{index},{'ASD' if index % 2 else 'TD'},{20 + index % 30},F\n" for index in range(participant_count)
    )
    (directory / "participants.csv").write_text("id,group,age,sex\n" + "".join(rows), encoding="utf-8")
    study.write_text(study.read_text("utf-8").replace("exports/*", "links/{participant}.csv"), "utf-8")
    return study


def benchmark_million_windows(directory: Path) -> None:
    study = write_large_study(directory / "study", 1000)
    elapsed_s, memory_gb = measure_cold_command("zones", study, "-o", directory / "results")
    job = f"zones on {json.loads((directory / 'results' / 'results.json').read_bytes())['windows']:,} windows"
    print_figure(job, elapsed_s, "s")
    print_figure(job, memory_gb, "GB", limit=2)


if __name__ == "__main__":
    if "--million" in sys.argv:
        with tempfile.TemporaryDirectory() as scratch:
            benchmark_million_windows(Path(scratch))
    else:
        benchmark_windowing()
