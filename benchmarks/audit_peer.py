"""Spisak's full confounder test, gazefold's against mlconfound's, on the same simulated scores.

    python -m venv peer && peer/bin/pip install mlconfound
    python benchmarks/audit_peer.py peer/bin/python

mlconfound is GPL and pins old libraries, so it runs in an environment of its own. Both draw 500
conditional permutations, so their p values differ by up to about 0.06 by chance.
"""

import json
import subprocess
import sys
import time

import numpy as np
from timing import print_ratio

from gazefold.analyses.audit.confounder_test import run_full_confounder_test
from gazefold.stats.logistic import fit_univariate_logistic

PERMUTATION_COUNT = 500
PEER_SCRIPT = """
import json, sys, time
import numpy as np
from mlconfound.stats import full_confound_test
cases, start = json.load(sys.stdin), time.perf_counter()
options = dict(num_perms=int(sys.argv[1]), cat_y=True, random_state=0, progress=False, n_jobs=1)
p_values = [full_confound_test(*map(np.array, case), **options).p for case in cases]
print(json.dumps([p_values, time.perf_counter() - start]))
"""


def simulate_case(effect: float, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return labels, a prediction and a confound for 60 participants."""
    rng = np.random.default_rng(seed)
    labels = np.arange(60) % 2
    confound = labels + rng.normal(size=60)
    return labels, confound + effect * labels + rng.normal(size=60), confound


def compute_p_value(labels: np.ndarray, prediction: np.ndarray, confound: np.ndarray) -> float:
    intercept, slope = fit_univariate_logistic(labels, confound)
    return run_full_confounder_test(labels, prediction, intercept + slope * confound, 0, PERMUTATION_COUNT)


if __name__ == "__main__":
    settings = [(effect, seed) for seed, effect in enumerate((0, 0, 0.3, 0.3, 0.6, 1.2))]
    cases = [simulate_case(*setting) for setting in settings]
    text = json.dumps([[array.tolist() for array in arrays] for arrays in cases])
    command = [sys.argv[1], "-W", "ignore", "-c", PEER_SCRIPT, str(PERMUTATION_COUNT)]
    peer_p_values, peer_seconds = json.loads(subprocess.check_output(command, input=text, text=True))
    start = time.perf_counter()
    p_values = [compute_p_value(*arrays) for arrays in cases]
    seconds = time.perf_counter() - start
    for (effect, seed), p, peer_p in zip(settings, p_values, peer_p_values, strict=True):
        print(f"effect {effect}, seed {seed}: p {p:.3f}, mlconfound {peer_p:.3f}")
    print_ratio("Full confounder test", seconds, "mlconfound", peer_seconds, goal=2)
