"""Simulated cohorts for the audit's error rates, generated as features for speed.

Each child has an age, a sex, a recording date, one of two sites, a share of lost samples, a number of trials
and 20 gaze features. The features are fitted by the `features` method's own code.
"""

import argparse
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit

from gazefold.config.evaluation import EvaluationConfig
from gazefold.config.study import Study
from gazefold.core.cohort import Cohort, Recordings
from gazefold.core.schemas import PARTICIPANT_SCHEMA
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import MethodEvaluation, fit_splits
from gazefold.evaluation.experiment import CrossValidation
from gazefold.evaluation.runner import JobRunner
from gazefold.features.table import FeatureKey, encode_features
from gazefold.methods.base import Method

FEATURE_COUNT, AFFECTED_FEATURE_COUNT = 20, 5
DAY_COUNT, SHARED_DAY_COUNT = 34, 4
CONFOUNDING_KINDS = ("one", "two", "curve", "batches", "interaction", "days")


@dataclass(frozen=True)
class SimulatedParticipants:
    labels: np.ndarray
    # Standard normal: age, loss, amount, sex and site, the last two by their sign.
    confounds: np.ndarray
    days: np.ndarray
    features: np.ndarray

    @cached_property
    def prepared(self) -> dict:
        keys = [FeatureKey(f"feature {index:02d}") for index in range(FEATURE_COUNT)]
        return {
            f"P{row:05d}": encode_features(dict(zip(keys, values, strict=True)))
            for row, values in enumerate(self.features)
        }


def simulate_participants(
    kind: str, size: int, rng: np.random.Generator, effect: float = 0.0
) -> SimulatedParticipants:
    """Simulate equal classes. Five features are confounded, and five others have `effect` (Cohen's d)."""
    population_size = 4 * size
    confounds, days = rng.normal(size=(population_size, 5)), rng.integers(0, 360, population_size)
    age, loss, _, _, site = confounds.T
    # With "days", each day shifts the features at random, and the groups share 4 of 34 days.
    day_indices = days % DAY_COUNT
    confounder = {
        "days": np.zeros(population_size),
        "balanced": np.zeros(population_size),
        "one": loss,
        "one, absent from the features": loss,
        "two": (loss + age) / 2**0.5,
        "curve": (np.abs(age) - 0.8) / 0.6,
        "batches": np.where(days // 60 % 2, 1.0, -1.0),
        "interaction": age * np.sign(site),
    }[kind]
    is_case = rng.random(population_size) < expit((1.7 if kind == "batches" else 2.5) * confounder)
    if kind == "days":
        days = 7 * rng.permutation(DAY_COUNT)[day_indices]
        is_case = np.where(day_indices < SHARED_DAY_COUNT, is_case, day_indices % 2 == 1)
    rows = rng.permutation(np.r_[np.flatnonzero(is_case)[: size // 2], np.flatnonzero(~is_case)[: size // 2]])
    labels, features = is_case[rows].astype(int), rng.normal(size=(len(rows), FEATURE_COUNT))
    if "absent" not in kind:
        features[:, :AFFECTED_FEATURE_COUNT] += 1.5 * confounder[rows, None]
    if kind == "days":
        features += 3 * rng.normal(size=(DAY_COUNT, FEATURE_COUNT))[day_indices[rows]]
    trait = effect * labels + rng.normal(size=len(rows))
    features[:, -AFFECTED_FEATURE_COUNT:] += 1.5 * trait[:, None]
    return SimulatedParticipants(labels, confounds[rows], days[rows], features)


def build_simulated_cohort(simulated: SimulatedParticipants) -> Cohort:
    ids = list(simulated.prepared)
    age, loss, amount, sex, site = simulated.confounds.T
    columns = {
        "participant": ids,
        "label": simulated.labels,
        "age": (7 + 1.5 * age).round(1),
        "sex": np.where(sex > 0, "male", "female"),
        "date": [date(2024, 1, 1) + timedelta(int(day)) for day in simulated.days],
        "site": np.where(site > 0, "north", "south"),
    }
    participants = pl.concat(
        [pl.DataFrame(schema=PARTICIPANT_SCHEMA), pl.DataFrame(columns)], how="diagonal_relaxed"
    )
    participant_indices = np.repeat(np.arange(len(ids)), (10 + 2 * amount).clip(1).astype(int))
    trials = pl.DataFrame(
        {
            "participant": np.array(ids)[participant_indices],
            "lost_samples": expit(loss - 2)[participant_indices] * 300,
        }
    )
    constant_columns = {"samples": 300, "recorded_ms": 5000.0, "rate_hz": 60.0, "screen_width_px": 1280.0}
    quality_columns = {"off_screen_samples": 0, "precision_rms_px": 4.0, "px_per_deg": 40.0}
    trials = trials.with_columns(
        stimulus=pl.lit("film"),
        position_unit=pl.lit("px"),
        lost_ms=pl.col("lost_samples") * 5000 / 300,
        **constant_columns,
        **quality_columns,
    )
    return Cohort("simulated", participants, participants.select("participant"), Recordings(trials=trials))


def cross_validate_prepared(cohort: Cohort, prepared: dict, method: Method, seed: int) -> CrossValidation:
    study, runner = Study(evaluation=EvaluationConfig(seed=seed)), JobRunner()
    splits = make_outer_splits(cohort, study.evaluation)
    method_evaluation = MethodEvaluation(
        method, prepared, fit_splits(method, prepared, cohort, splits, runner, explain=False), {}
    )
    return CrossValidation(study, cohort, {method.label: method_evaluation}, splits, runner)


def parse_arguments(default_cohort_count: int) -> tuple[int, int]:
    parser = argparse.ArgumentParser()
    parser.add_argument("cohorts", type=int, nargs="?", default=default_cohort_count)
    parser.add_argument("participants", type=int, nargs="?", default=54)
    parsed_arguments = parser.parse_args()
    return parsed_arguments.cohorts, parsed_arguments.participants
