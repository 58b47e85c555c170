"""The trials of Hooge et al. (2018), with the majority of their twelve coders as the reference."""

import numpy as np
import polars as pl
from statsmodels.stats.inter_rater import cohens_kappa

from gazefold import convert


def list_infant_trials(directory, held_out):
    """Return alternate infant trials by name. The detector was tuned on those that are not held out."""
    return sorted((directory / "gaze").glob("infant_*.txt"))[int(held_out) :: 2]


def read_trial(path):
    """`time, x, y`, null where lost, and `coded`: whether more than half of the coders marked a fixation."""
    trial = pl.read_csv(path, separator="\t", columns=["time", "x", "y"], infer_schema=False)
    trial = trial.cast(pl.Float64).fill_nan(None)
    coders = [pl.read_csv(file, separator="\t") for file in (path.parents[1] / "coders").glob("*.txt")]
    spans = (coder.filter(Trial=path.stem)["FixStart", "FixEnd"].to_numpy() for coder in coders)
    votes = sum(
        is_in_spans(trial["time"].to_numpy(), start - 0.01, end + 0.01) for start, end in (s.T for s in spans)
    )
    return trial.with_columns(coded=votes > len(coders) / 2)


def is_in_spans(time, starts, ends):
    return np.any((time[:, None] >= starts) & (time[:, None] < ends), axis=1)


def compute_confusion_matrix(trial, detect_fixations):
    """Count a trial's valid samples by detected fixation (rows) and coded fixation (columns)."""
    fixations, valid = detect_fixations(trial), trial.drop_nulls()
    starts = fixations["start_ms"].to_numpy() - 0.5
    is_detected = is_in_spans(valid["time"].to_numpy(), starts, starts + fixations["duration_ms"].to_numpy())
    return np.bincount(2 * is_detected + valid["coded"].to_numpy(), minlength=4).reshape(2, 2)


def compute_kappa(counts):
    return cohens_kappa(counts, return_results=False)


def detect_via_convert(trial, directory, detector=None):
    """Write the trial as a generic CSV export, and return the fixations from `convert`."""
    trial.drop("coded").write_csv(directory / "trial.csv")
    screen = "[screen]\nsize_px = [1920, 1080]\nsize_cm = [50.9, 28.6]\ndistance_cm = 65\n"
    source = '[[gaze]]\nfiles = "trial.csv"\ncolumns = { time = "time", x = "x", y = "y" }'
    (directory / "study.toml").write_text(screen + source)
    return convert(directory, detector=detector).fixations
