"""Simulated gaze on face stimuli, with a known group effect."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from gazefold.config.sources import Screen

SCREEN = Screen(size_px=(1280, 1024), size_cm=(33.7, 27.0), distance_cm=60)
# Left, top, right and bottom in px, identical for all stimuli.
AOIS = {
    "eyes": (490, 260, 790, 380),
    "mouth": (540, 480, 740, 580),
    "body": (440, 640, 840, 980),
    "object": (940, 560, 1220, 840),
}
_SACCADE_MS = 40.0
_LOSS_BURST_MS = 350.0
_MIN_PARADIGM_STRENGTH = 0.25
_EVENTS = pl.Series(["fixation", "saccade", "blink"])
_AOI_NAMES = pl.Series([*AOIS, None])


@dataclass(frozen=True)
class Simulation:
    """Parameters of a simulated case-control study.

    Parameters
    ----------
    cases, controls : int, default 30
        Number of participants in each group.
    effect : float, default 1.5
        Cohen's d of a latent trait that reduces gaze to the eyes and shortens fixations.
    lost : tuple of float, default (0.1, 0.1)
        Mean share of lost samples in controls and in cases.
    stimuli : int, default 8
        Number of stimuli. Each is shown in one trial.
    paradigms : int, default 1
        Number of paradigms. The trait's strength falls linearly from 1 in the first to 0.25 in the last.
    trial_ms : float, default 6000
        Trial duration in ms.
    rate_hz : float, default 60
        Sampling rate in Hz.
    noise_px : float, default 4
        Standard deviation of the position noise in px.
    seed : int, default 0
        Random seed.
    """

    cases: int = 30
    controls: int = 30
    effect: float = 1.5
    lost: tuple[float, float] = (0.1, 0.1)
    stimuli: int = 8
    paradigms: int = 1
    trial_ms: float = 6000
    rate_hz: float = 60
    noise_px: float = 4
    seed: int = 0

    def format_stimulus_name(self, index: int) -> str:
        paradigm = f"paradigm {index % self.paradigms + 1} " if self.paradigms > 1 else ""
        return f"{paradigm}face {index + 1:02d}.jpg"

    @property
    def best_auc(self) -> float:
        """The ROC-AUC of the latent trait, which bounds that of any model."""
        return NormalDist().cdf(self.effect / 2**0.5)


def simulate_participants(simulation: Simulation) -> pl.DataFrame:
    """Simulate the participant sheet. Age, sex and ID order are independent of the group."""
    rng = np.random.default_rng([simulation.seed, 0])
    size = simulation.cases + simulation.controls
    return pl.DataFrame(
        {
            "id": [f"P{number:03d}" for number in range(1, size + 1)],
            "group": rng.permutation(["ASD"] * simulation.cases + ["TD"] * simulation.controls),
            "age": rng.uniform(3, 10, size).round(1),
            "sex": rng.choice(["M", "F"], size, p=[0.7, 0.3]),
        }
    )


def simulate_gaze(simulation: Simulation) -> Iterator[pl.DataFrame]:
    """Yield each participant's samples table, with ground-truth `event` and `aoi` columns."""
    stimuli = pl.Series([simulation.format_stimulus_name(index) for index in range(simulation.stimuli)])
    strengths = np.resize(np.linspace(1, _MIN_PARADIGM_STRENGTH, simulation.paradigms), simulation.stimuli)
    for number, (participant_id, group) in enumerate(
        simulate_participants(simulation)["id", "group"].rows(), start=1
    ):
        rng = np.random.default_rng([simulation.seed, number])
        is_case = group == "ASD"
        trait = rng.normal() + simulation.effect * (is_case - 0.5)
        lost_share = min(0.95, simulation.lost[is_case] * rng.gamma(4, 1 / 4))
        pupil_mm, start_ms = rng.normal(3.8, 0.35), rng.uniform(1e5, 1e6)
        trials = [
            _simulate_trial(simulation, rng, trait * strength, lost_share, pupil_mm) for strength in strengths
        ]
        samples = {name: np.concatenate([trial[name] for trial in trials]) for name in trials[0]}
        index = np.repeat(np.arange(simulation.stimuli), len(trials[0]["time_ms"]))
        samples["time_ms"] += start_ms + index * (simulation.trial_ms + 500)
        names = {
            "participant": participant_id,
            "trial": (index + 1).astype(np.int32),
            "stimulus": stimuli[index],
        }
        labels = {"event": _EVENTS[samples["event"]], "aoi": _AOI_NAMES[samples["aoi"]]}
        yield pl.DataFrame(names | samples | labels, nan_to_null=True)


def _simulate_trial(
    simulation: Simulation, rng: np.random.Generator, trait: float, lost_share: float, pupil_mm: float
) -> dict[str, np.ndarray]:
    time = np.arange(0, simulation.trial_ms, 1000 / simulation.rate_hz)
    count = int(simulation.trial_ms / 100) + 2
    durations = 80 + rng.gamma(3, 80 * np.exp(-0.15 * trait), count)
    starts = np.r_[0, np.cumsum(durations + _SACCADE_MS)[:-1]]
    aoi_weights = np.exp([0.8 - 0.45 * trait, 0, -0.3, 0.3 * trait])
    aois = rng.choice(len(AOIS), count, p=aoi_weights / aoi_weights.sum())
    boxes = np.array(list(AOIS.values()))[aois]
    targets = rng.uniform(boxes[:, :2] + 15, boxes[:, 2:] - 15)

    knots = np.column_stack([starts, starts + durations]).ravel()
    x, y = (
        np.interp(time, knots, np.repeat(axis, 2)) + rng.normal(0, simulation.noise_px, len(time))
        for axis in targets.T
    )
    current = np.searchsorted(starts, time, side="right") - 1
    fixating = time <= (starts + durations)[current]
    is_lost = _simulate_loss_mask(time, lost_share, rng)
    return {
        "time_ms": time,
        "x_px": np.where(is_lost, np.nan, x),
        "y_px": np.where(is_lost, np.nan, y),
        "pupil_mm": np.where(is_lost, np.nan, pupil_mm + rng.normal(0, 0.05, count)[current]),
        "event": np.where(is_lost, 2, ~fixating),
        "aoi": np.where(fixating & ~is_lost, aois[current], len(AOIS)),
    }


def _simulate_loss_mask(time: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    if share <= 0:
        return np.zeros(len(time), dtype=bool)
    burst_count = int(time[-1] / _LOSS_BURST_MS) + 20
    lengths = rng.exponential([_LOSS_BURST_MS * (1 - share) / share, _LOSS_BURST_MS], (burst_count, 2))
    if rng.random() < share:
        lengths[0, 0] = 0
    return np.searchsorted(np.cumsum(lengths), time, side="right") % 2 == 1
