"""Simulated groups that differ only in the probability of returning to the previous AOI."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from gazefold.simulation.cohort import AOIS, Simulation, simulate_participants

_FIXATIONS_PER_TRIAL = 24
_STAY_PROBABILITY = 0.25
_STUDY_FILE = """name = "Simulated revisits"

[participants]
file = "participants.csv"
id = "id"
label = "group"
positive = "ASD"

[screen]
size_px = [1280, 1024]

[[fixations]]
files = "fixations.csv"
units = { time = "ms", position = "px" }

[fixations.columns]
participant = "id"
stimulus = "picture"
x = "x"
y = "y"
duration = "duration"
aoi = "area"
"""


def simulate_revisits(output_directory: Path, simulation: Simulation) -> Path:
    """Write a fixation study and return its study file. `effect` is Cohen's d of the return log-odds.

    The groups have equal fixation durations, AOI shares and first-order transition shares.
    """
    rng = np.random.default_rng([simulation.seed, 1])
    sheet = simulate_participants(simulation)
    trait = rng.normal(size=sheet.height) + simulation.effect * ((sheet["group"] == "ASD").to_numpy() - 0.5)
    aois = _simulate_aoi_sequences(np.repeat(expit(0.7 * trait), simulation.stimuli), rng).ravel()
    boxes = np.array(list(AOIS.values()))[aois]
    x, y = rng.uniform(boxes[:, :2], boxes[:, 2:]).T
    trial = np.arange(len(aois)) // _FIXATIONS_PER_TRIAL
    fixations = {
        "id": sheet["id"].gather(trial // simulation.stimuli),
        "picture": [f"face {number + 1:02d}" for number in trial % simulation.stimuli],
        "x": x,
        "y": y,
        "duration": 80 + rng.gamma(3, 80, len(aois)),
        "area": np.array(list(AOIS))[aois],
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    sheet.write_csv(output_directory / "participants.csv")
    pl.DataFrame(fixations).write_csv(output_directory / "fixations.csv", float_precision=1)
    (output_directory / "study.toml").write_text(_STUDY_FILE, encoding="utf-8")
    return output_directory / "study.toml"


def _simulate_aoi_sequences(return_probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one AOI sequence per element of `return_probabilities`. AOIs are exchangeable."""
    trials = np.arange(len(return_probabilities))
    current, previous = rng.random((len(trials), len(AOIS))).argsort(axis=1).T[:2]
    steps = []
    for _ in range(_FIXATIONS_PER_TRIAL):
        steps.append(current)
        priorities = rng.random((len(trials), len(AOIS)))
        priorities[trials, current] = priorities[trials, previous] = -1
        target = np.where(rng.random(len(trials)) < return_probabilities, previous, priorities.argmax(axis=1))
        is_transition = rng.random(len(trials)) >= _STAY_PROBABILITY
        current, previous = (
            np.where(is_transition, target, current),
            np.where(is_transition, current, previous),
        )
    return np.column_stack(steps)
