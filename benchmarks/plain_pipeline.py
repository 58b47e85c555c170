"""The job of `gazefold run -m features`, written as a lab would with pandas, pymovements and scikit-learn.

    python benchmarks/plain_pipeline.py DIRECTORY

DIRECTORY is a simulated BeGaze study. This is the baseline of `end_to_end.py`. It writes no report.
"""

import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pymovements as pm
from scipy.stats import rankdata
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def read_export(path):
    table = pd.read_csv(path, sep="\t" if path.suffix != ".csv" else ",", na_values="-", low_memory=False)
    table = table[table["Category Group"] == "Eye"]
    eyes = []
    for eye in ("Left", "Right"):
        position = table[[f"Point of Regard {eye} {axis} [px]" for axis in "XY"]].set_axis(["x", "y"], axis=1)
        eyes.append(position.mask((position == 0).all(axis=1), axis=0))
    samples = pd.concat(eyes).groupby(level=0).mean()
    return samples.assign(
        time=table["RecordingTime [ms]"].round().astype(int),
        pupil=table["Pupil Diameter Right [mm]"],
        participant=table["Participant"],
        stimulus=table["Stimulus"],
    )


def detect_fixations(samples, screen):
    rate = 1000 / samples["time"].diff().median()
    experiment = pm.Experiment(
        *screen["size_px"], *screen["size_cm"], screen["distance_cm"], "upper left", rate
    )
    gaze = pm.Gaze(
        pl.DataFrame(
            {name: samples[name].to_numpy() for name in ("time", "x", "y", "pupil")}
            | {"stimulus": samples["stimulus"].tolist()}
        ),
        experiment,
        trial_columns="stimulus",
        time_column="time",
        time_unit="ms",
        pixel_columns=["x", "y"],
    )
    gaze.pix2deg()
    gaze.pos2vel("smooth")
    gaze.detect("ivt", velocity_threshold=30, minimum_duration=60)
    gaze.compute_event_properties(["location", "dispersion"])
    fixations = pd.DataFrame(gaze.events.frame.to_dict(as_series=False))
    fixations[["x", "y"]] = fixations["location"].tolist()
    return fixations


def compute_participant_features(fixations, samples):
    steps = fixations.groupby("stimulus")[["x", "y"]].diff()
    fixations = fixations.assign(amplitude=np.hypot(steps["x"], steps["y"]))
    measures = ["duration", "dispersion", "amplitude", "x", "y"]
    overall = fixations[measures].describe([0.1, 0.5, 0.9]).drop(["count", "min", "max"]).stack()
    by_stimulus = fixations.groupby("stimulus")[measures].mean().stack()
    features = {" ".join(key): value for key, value in pd.concat([overall, by_stimulus]).items()}
    return features | {"pupil": samples["pupil"].median()}


def cross_validate(x, labels):
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(class_weight="balanced"))
    tuned = GridSearchCV(model, {"logisticregression__C": np.logspace(-2.5, 0.5, 7)}, scoring="neg_log_loss")
    probability = np.zeros(len(labels))
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0).split(x, labels):
        probability[test] += tuned.fit(x[train], labels[train]).predict_proba(x[test])[:, 1] / 2
    return probability


def bootstrap_auc_interval(labels, probability, resample_count=10_000):
    """Compute all stratified resamples at once, with the rank formula for the ROC-AUC."""
    rng = np.random.default_rng(0)
    negatives, positives = (probability[labels == label] for label in (0, 1))
    resamples = [rng.choice(scores, (resample_count, len(scores))) for scores in (positives, negatives)]
    rank_sums = rankdata(np.hstack(resamples), axis=1)[:, : len(positives)].sum(axis=1)
    aucs = (rank_sums / len(positives) - (len(positives) + 1) / 2) / len(negatives)
    return np.quantile(aucs, [0.025, 0.975])


if __name__ == "__main__":
    directory, timestamps = Path(sys.argv[1]), [time.perf_counter()]
    screen = tomllib.loads((directory / "study.toml").read_text(encoding="utf-8"))["screen"]
    rows = {}
    for path in sorted((directory / "exports").iterdir()):
        for participant_id, samples in read_export(path).groupby("participant"):
            rows[participant_id] = compute_participant_features(detect_fixations(samples, screen), samples)
    features = pd.DataFrame.from_dict(rows, orient="index")
    sheet = pd.read_csv(directory / "participants.csv", index_col="id").loc[features.index]
    labels = (sheet["group"] == "ASD").to_numpy(int)
    timestamps.append(time.perf_counter())
    probability = cross_validate(features.to_numpy(), labels)
    timestamps.append(time.perf_counter())
    low, high = bootstrap_auc_interval(labels, probability)
    stages = np.diff([*timestamps, time.perf_counter()])
    print(f"ROC-AUC {roc_auc_score(labels, probability):.2f} ({low:.2f} to {high:.2f});", end=" ")
    print("features {:.1f} s, fits {:.1f} s, bootstrap {:.1f} s".format(*stages))
