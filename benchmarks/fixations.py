"""The default detector against human coders, and its speed against I2MC and pymovements' I-VT.

Agreement is Cohen's kappa against the majority of twelve coders, over the valid samples of the trials of
Hooge et al. (2018), through `convert`. The interval is from 2,000 resamples of the trials.

Each timed job goes from samples in px, in memory, to fixations with their times and positions. I2MC has its
defaults and the infant trials. pymovements has those, and a simulated ten minutes at 1,000 Hz in one trial.
Its last line is `events.ivt` alone, which is handed the velocities and gives no positions.
Needs the coded trials in GAZEFOLD_DATA, pymovements and I2MC.
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import I2MC
import numpy as np
import polars as pl
import pymovements as pm
from timing import DATA, measure_seconds, print_ratio

from gazefold.config.detection import DetectionConfig
from gazefold.preprocessing.fixations.detection import detect_fixations
from gazefold.simulation.cohort import Simulation, simulate_gaze

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from coded_fixations import (
    compute_confusion_matrix,
    compute_kappa,
    detect_via_convert,
    list_infant_trials,
    read_trial,
)
from gaze_builders import concatenate_trials

DATA_DIRECTORY = DATA / "coded-fixations"
PX_PER_DEG = 42.8


def print_agreement(name, paths, detector, stride):
    with tempfile.TemporaryDirectory() as directory:
        detect = partial(detect_via_convert, directory=Path(directory), detector=detector)
        tables = np.array(
            [compute_confusion_matrix(read_trial(path).gather_every(stride), detect) for path in paths]
        )
    draws = np.random.default_rng(0).integers(len(tables), size=(2000, len(tables)))
    low, high = np.quantile([compute_kappa(table) for table in tables[draws].sum(axis=1)], [0.025, 0.975])
    print(
        f"kappa, {detector}, {name}, {300 // stride} Hz: "
        f"{compute_kappa(tables.sum(axis=0)):.3f} ({low:.2f} to {high:.2f})"
    )


def run_i2mc(samples):
    options = {"xres": 1920, "yres": 1080, "freq": 300, "missingx": -1920, "missingy": -1080}
    options |= {"scrSz": [50.9, 28.6], "disttoscreen": 65}
    for trial in samples.partition_by("trial"):
        x, y = (
            trial[f"{axis}_px"].fill_null(options[f"missing{axis}"]).to_numpy(writable=True) for axis in "xy"
        )
        I2MC.I2MC({"time": trial["time_ms"].to_numpy(), "average_X": x, "average_Y": y}, dict(options), False)


def run_pymovements(samples, rate_hz):
    experiment = pm.Experiment(1920, 1080, 50.9, 28.6, 65, "upper left", rate_hz)
    gaze = pm.Gaze(
        samples.select(pl.col("trial", "time_ms").cast(pl.Int64), "x_px", "y_px"),
        experiment,
        trial_columns="trial",
        time_column="time_ms",
        pixel_columns=["x_px", "y_px"],
    )
    gaze.pix2deg()
    gaze.pos2vel()
    gaze.detect("ivt", velocity_threshold=30, minimum_duration=60)
    gaze.compute_event_properties("location")


def main():
    warnings.simplefilter("ignore")
    held_out, tuning = list_infant_trials(DATA_DIRECTORY, True), list_infant_trials(DATA_DIRECTORY, False)
    sets = {
        "held-out infants": held_out,
        "tuning infants": tuning,
        "adults": sorted(DATA_DIRECTORY.glob("gaze/adult*")),
    }
    for stride in (1, 5, 10):
        for name, paths in sets.items():
            print_agreement(name, paths, "adaptive", stride)
        for detector in ("ivt", "idt"):
            print_agreement("held-out infants", held_out, detector, stride)

    names = {"time": "time_ms", "x": "x_px", "y": "y_px"}
    infants = concatenate_trials(*(read_trial(path).rename(names) for path in held_out + tuning))
    gazefold_s = measure_seconds(lambda: detect_fixations(infants), 10)
    print_ratio(
        "30 infant trials",
        gazefold_s,
        "I2MC",
        measure_seconds(lambda: run_i2mc(infants), 1, warm_up=False),
        100,
    )
    print_ratio(
        "30 infant trials",
        gazefold_s,
        "pymovements I-VT",
        measure_seconds(lambda: run_pymovements(infants, 300), 2),
        2,
    )

    simulation = Simulation(cases=1, controls=0, stimuli=1, trial_ms=600_000, rate_hz=1000, noise_px=0.3)
    long_recording = concatenate_trials(next(simulate_gaze(simulation)).select("time_ms", "x_px", "y_px"))
    peer_s = measure_seconds(lambda: run_pymovements(long_recording, 1000), 1, warm_up=False)
    for settings in (
        DetectionConfig(method="ivt", velocity_px_s=30 * PX_PER_DEG),
        DetectionConfig(method="adaptive"),
    ):
        gazefold_s = measure_seconds(lambda settings=settings: detect_fixations(long_recording, settings))
        print_ratio(
            f"{long_recording.height:,} samples, {settings.method}", gazefold_s, "pymovements I-VT", peer_s, 2
        )
    velocities = 1000 * np.gradient(long_recording["x_px", "y_px"].to_numpy() / PX_PER_DEG, axis=0)
    ivt_only_s = measure_seconds(
        lambda: pm.events.ivt(velocities, velocity_threshold=30, minimum_duration=60)
    )
    print_ratio(
        f"{long_recording.height:,} samples, adaptive",
        gazefold_s,
        "pymovements' events.ivt alone",
        ivt_only_s,
    )


if __name__ == "__main__":
    main()
