"""False positive rate and power of the conclusion "adds".

    python benchmarks/audit_rates.py [COHORTS] [PARTICIPANTS] [--rows TEXT] [--method NAME]

`audit_cohorts.py` simulates features with a confounder, a real effect or both. `audit_setups.py` alters the
set-up of one random group, in simulated samples and in the real EMS fixations. Wherever the effect is 0,
"adds" is wrong. The permutation test, which can only withdraw "adds", is omitted for speed.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from audit_cohorts import (
    CONFOUNDING_KINDS,
    build_simulated_cohort,
    cross_validate_prepared,
    simulate_participants,
)
from audit_setups import SETUPS, Pool, build_pool, draw_cohort

from gazefold.analyses.audit.analysis import audit_evaluation
from gazefold.config.audit import AuditConfig
from gazefold.methods.base import Method
from gazefold.methods.registry import create_method

FEATURE_SCENARIOS = [
    *((kind, 0.0) for kind in (*CONFOUNDING_KINDS, "balanced")),
    ("balanced", 1.5),
    ("one", 1.5),
    ("one, absent from the features", 1.5),
]


def iter_scenarios(method_name: str) -> Iterator[tuple[str, str, Callable[[int, np.random.Generator], Pool]]]:
    """Yield each row's title, method and cohort generator."""

    def simulate_features(kind, effect, size, rng):
        simulated = simulate_participants(kind, size, rng, effect)
        return Pool(build_simulated_cohort(simulated), simulated.prepared)

    def draw_setup(source, kind, magnitude, size, rng):
        return draw_cohort(
            build_pool(source, method_name), build_pool(source, method_name, kind, magnitude), size, rng
        )

    for kind, effect in FEATURE_SCENARIOS:
        yield (
            f"simulated features, {kind}, effect {effect}",
            "features",
            partial(simulate_features, kind, effect),
        )
    for source, setups in SETUPS.items():
        for kind, magnitude in setups:
            yield (
                f"{source} gaze, {kind} {magnitude:.3g}",
                method_name,
                partial(draw_setup, source, kind, magnitude),
            )


def audit_cohort(pool: Pool, method_name: str, seed: int) -> tuple[str, float]:
    """Return the conclusion and the method's ROC-AUC."""
    # A subclass is not cached, and the audit needs no explanations to summarize.
    method = type("Uncached", (type(create_method(method_name)),), {"summarize": Method.summarize})()
    evaluation = cross_validate_prepared(pool.cohort, pool.prepared, method, seed)
    study = evaluation.study.model_copy(update={"audit": AuditConfig(permutations=0)})
    audit = audit_evaluation(replace(evaluation, study=study))
    return audit.methods[method.label].conclusion, evaluation.get_performance(method.label).value


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("cohorts", type=int, nargs="?", default=100)
    parser.add_argument("participants", type=int, nargs="?", default=54)
    parser.add_argument(
        "--rows", nargs="+", default=[""], help="run the rows whose title contains one of these"
    )
    parser.add_argument("--method", default="auto", help="the method of the set-up rows")
    arguments = parser.parse_args()
    for title, method_name, generate in iter_scenarios(arguments.method):
        if not any(text in title for text in arguments.rows):
            continue
        conclusions, aucs = zip(
            *(
                audit_cohort(
                    generate(arguments.participants, np.random.default_rng([3, seed])), method_name, seed
                )
                for seed in range(arguments.cohorts)
            ),
            strict=True,
        )
        print(
            f"{arguments.cohorts} cohorts of {arguments.participants}, {title}: "
            f"{method_name} ROC-AUC {np.mean(aucs):.2f}, "
            f"adds {conclusions.count('adds') / len(conclusions):.0%}, {dict(Counter(conclusions))}",
            flush=True,
        )
