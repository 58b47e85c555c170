"""The speed of `analyze`: permutations against MNE, and the whole command on a small and a large study."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from mne import stats
from timing import DATA, measure_cold_command, measure_seconds, print_figure, print_ratio

from gazefold import Simulation, simulate_study
from gazefold.stats.cluster_permutation import compute_label_permutation_test, compute_sign_flip_test

PERMUTATION_COUNT = 10_000
ANALYSIS = (
    '\n[[analyses]]\nname = "{0}"\ntype = "{0}"\nmeasure = "aoi_share"\naoi = "eyes"\ncompare = "group"\n'
)

values = np.random.default_rng(0).normal(size=(60, 55))
options = {"threshold": 2.0, "n_permutations": PERMUTATION_COUNT, "rng": 0, "verbose": False}
welch_t = partial(stats.ttest_ind_no_p, equal_var=False)
print_ratio(
    "10,000 permutations, two groups of 30, 55 bins",
    measure_seconds(lambda: compute_label_permutation_test(values, np.arange(60) < 30, PERMUTATION_COUNT, 0)),
    "MNE",
    measure_seconds(
        lambda: stats.permutation_cluster_test([values[:30], values[30:]], stat_fun=welch_t, **options),
        1,
        False,
    ),
    5,
)
print_ratio(
    "10,000 sign flips, 27 participants, 55 bins",
    measure_seconds(lambda: compute_sign_flip_test(values[:27], PERMUTATION_COUNT, 0)),
    "MNE",
    measure_seconds(lambda: stats.permutation_cluster_1samp_test(values[:27], **options), 1, False),
    5,
)
with tempfile.TemporaryDirectory() as directory:
    duration_s, _ = measure_cold_command("analyze", DATA / "word-recognition", "-o", Path(directory, "small"))
    print_figure("analyze word-recognition", duration_s, "s", 5)
    study = simulate_study(Path(directory, "study"), Simulation(cases=150, controls=150))
    study.write_text(study.read_text() + "".join(map(ANALYSIS.format, ("window", "time-course"))))
    duration_s, _ = measure_cold_command("analyze", study, "-o", Path(directory, "large"))
    print_figure("analyze 300 simulated participants", duration_s, "s")
