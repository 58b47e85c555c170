"""False "adds" and interval coverage for a continuous outcome or three classes, in simulated cohorts.

    python benchmarks/targets.py {continuous,multiclass} [COHORTS] [PARTICIPANTS]

The scenarios take turns. In a confounded one, the target and five features depend on a confounder, and are
otherwise independent, so "adds" is wrong. The permutation test and the conclusion "inseparable", which can
only withdraw "adds", are omitted. An interval covers if it contains the metric that the model of the
whole cohort reaches in 2,000 new participants.
"""

import argparse
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from audit_cohorts import (
    AFFECTED_FEATURE_COUNT,
    FEATURE_COUNT,
    SimulatedParticipants,
    build_simulated_cohort,
    cross_validate_prepared,
)
from threadpoolctl import threadpool_limits

from gazefold.analyses.audit.added_value import compute_added_value
from gazefold.analyses.audit.baselines import fit_baselines
from gazefold.analyses.audit.confounds import measure_confounds
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.methods.features.method import FeaturesMethod
from gazefold.stats.target_metrics import create_scorer

CONFOUNDED_SCENARIOS = ("one", "two", "curve", "batches", "interaction")
SCENARIOS = (*CONFOUNDED_SCENARIOS, "no effect", "real effect")
LIKELIEST_BASELINES = {"one": "data-loss", "curve": "demographics", "batches": "date"}
POPULATION_SIZE = 2000


def simulate_cohort(kind: str, scenario: str, size: int, rng: np.random.Generator) -> SimulatedParticipants:
    confounds, days = rng.normal(size=(size, 5)), rng.integers(0, 360, size)
    age, loss, _, _, site = confounds.T
    cause = {
        "one": loss,
        "two": (loss + age) / 2**0.5,
        "curve": (np.abs(age) - 0.8) / 0.6,
        "batches": np.where(days // 60 % 2, 1.0, -1.0),
        "interaction": age * np.sign(site),
    }.get(scenario, rng.normal(size=size))
    features = rng.normal(size=(size, FEATURE_COUNT))
    features[:, :AFFECTED_FEATURE_COUNT] += 1.5 * (scenario != "no effect") * cause[:, None]
    latent = 0.8 * cause + 0.6 * rng.normal(size=size)
    # The outcome is skewed, as severity scores are.
    values = np.exp(0.3 * latent) if kind == "continuous" else np.digitize(latent, [-0.43, 0.43])
    return SimulatedParticipants(values, confounds, days, features)


@cache
def simulate_population(kind: str, scenario: str) -> SimulatedParticipants:
    return simulate_cohort(kind, scenario, POPULATION_SIZE, np.random.default_rng(1))


def evaluate_cohort(
    kind: str, scenario: str, size: int, seed: int, coverage_only: bool
) -> tuple[bool, dict[str, bool]]:
    """Return whether the audit finds added value, and whether each metric's interval covers."""
    simulated = simulate_cohort(kind, scenario, size, np.random.default_rng([5, seed]))
    cohort = build_simulated_cohort(simulated)
    if kind == "continuous":
        participants = cohort.participants.with_columns(
            outcome=simulated.labels, label=pl.lit(None, pl.Int64)
        )
        cohort = replace(cohort, participants=participants)
    else:
        cohort = replace(cohort, classes=("A", "B", "C"))
    method, target, population = FeaturesMethod(), cohort.target, simulate_population(kind, scenario)
    evaluation = cross_validate_prepared(cohort, simulated.prepared, method, seed)
    predictions = evaluation.predictions[method.label]
    estimates = evaluation.estimate_metrics(predictions)
    state = method.fit(build_training_set(method, simulated.prepared, cohort, cohort.participant_ids), seed)
    scores = target.get_scores(method.predict(state, population.prepared))
    truths = create_scorer(target, population.labels).compute_point_metrics(scores)
    coverage = {name: row.low <= truths[name] <= row.high for name, row in estimates.items()}
    if coverage_only or estimates[target.primary_metric].low <= target.chance_level:
        return False, coverage
    confounds = measure_confounds(cohort)
    tables = confounds | {"joint": pl.concat(confounds.values(), how="horizontal")}

    def adds_to_baseline(name: str) -> bool:
        baselines = {name: fit_baselines({name: tables[name]}, cohort, evaluation.splits)[name]}
        return compute_added_value(predictions, baselines, cohort, seed)[name].is_significant

    # "adds" needs every baseline, so the one that is likeliest to deny it goes first.
    return all(
        map(adds_to_baseline, dict.fromkeys([LIKELIEST_BASELINES.get(scenario, "joint"), *tables]))
    ), coverage


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["continuous", "multiclass"])
    parser.add_argument("cohorts", type=int, nargs="?", default=700)
    parser.add_argument("participants", type=int, nargs="?", default=60)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--first-seed", type=int, default=0, help="the seed of the first cohort")
    parser.add_argument("--coverage-only", action="store_true", help="omit the audit, and count no adds")
    arguments = parser.parse_args()
    adds_counts, covered_counts = Counter(), Counter()
    with threadpool_limits(1):
        for index in range(arguments.cohorts):
            seed, scenario = (
                arguments.first_seed + index,
                arguments.scenarios[index % len(arguments.scenarios)],
            )
            is_significant, coverage = evaluate_cohort(
                arguments.kind, scenario, arguments.participants, seed, arguments.coverage_only
            )
            adds_counts[scenario] += is_significant
            covered_counts.update({name: int(is_covered) for name, is_covered in coverage.items()})
            if (count := index + 1) % len(SCENARIOS) == 0 or count == arguments.cohorts:
                print(
                    f"{count} cohorts. Adds: {dict(adds_counts)}. Covered: {dict(covered_counts)}", flush=True
                )
