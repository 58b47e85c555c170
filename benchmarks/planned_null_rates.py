"""False-positive rates of every test of `analyze`, over simulated studies without any effect.

Run: PYTHONPATH=tests python benchmarks/planned_null_rates.py [STUDY_COUNT] [SCENARIO_PREFIX...]
"""

import sys
from collections import defaultdict
from contextlib import suppress
from itertools import product

import numpy as np
from planned_builders import build_null_design, simulate_null_study

from gazefold.analyses.planned.measures.timeline import TimeBins
from gazefold.analyses.planned.reliability import compute_reliabilities
from gazefold.analyses.planned.time_course import compute_time_courses
from gazefold.analyses.planned.window import compute_window_effects
from gazefold.config.analyses import AnalysisConfig
from gazefold.stats.contrasts import EstimationError

DESIGNS = {
    "chance": {"chance": 0.5},
    "paired": {"compare": "condition"},
    "two groups": {"compare": "group"},
    "group by condition": {"compare": ["group", "condition"]},
    "three groups": {"compare": "three_groups"},
    "three conditions": {"compare": "three_conditions"},
    "covariate": {"compare": "group", "covariates": "age"},
    "score": {"compare": "score"},
    "siblings in one group": {"compare": "group", "families": "concordant"},
    "siblings across groups": {"compare": "group", "families": "discordant"},
}
MODELS = {
    "means": {},
    "mixed": {"model": "mixed"},
    "time course": {"type": "time-course", "permutations": 999},
}


def compute_effects(seed, settings):
    if settings is None:
        config = AnalysisConfig(name="null", type="reliability", measure="aoi_share", aoi="face")
        return compute_reliabilities(
            config, simulate_null_study(seed, participant_deviation=0)[0], (), seed
        ).effects
    config, design = build_null_design(seed, **settings)
    if config.type == "window":
        return compute_window_effects(config, design)[0]
    return compute_time_courses(config, design, TimeBins(0, 2000, 100), seed)[0]


if __name__ == "__main__":
    study_count, prefixes = int(sys.argv[1]) if sys.argv[1:] else 1000, tuple(sys.argv[2:]) or ("",)
    scenarios = {f"{model}, {name}": a | b for model, a in MODELS.items() for name, b in DESIGNS.items()}
    scenarios = {
        name: item for name, item in (scenarios | {"reliability": None}).items() if name.startswith(prefixes)
    }
    p_values = defaultdict(list)
    for seed, (name, settings) in product(range(study_count), scenarios.items()):
        # A study that is refused has no p value, and the printed count shows how many there were.
        with suppress(EstimationError):
            for effect in compute_effects(seed, settings):
                p_values[f"{name}: {effect.term}"].append(effect.p)
    for name, values in p_values.items():
        print(f"{name}: {np.mean(np.less_equal(values, 0.05)):.1%} of {len(values)} (goal at most 6.5%)")
