"""Simulated studies of ready-made measures, for each kind of target."""

import numpy as np
import polars as pl

TARGETS = {
    "binary": 'label = "group"\npositive = "ASD"\nnegative = "TD"',
    "multiclass": 'label = "group"\nclasses = ["TD", "DD", "ASD"]',
    "continuous": 'outcome = "severity"',
}


def write_measure_study(directory, target, seed=0, is_confounded=False):
    """Write 48 participants whose measure `signal` follows the target, directly or only through age."""
    rng, ids = np.random.default_rng(seed), [f"P{index:02d}" for index in range(48)]
    trait = rng.normal(size=48)
    severity = 10 + 3 * trait + rng.normal(size=48)
    sheet = {
        "child": ids,
        "group": np.array(["TD", "DD", "ASD"])[severity.argsort().argsort() // 16],
        "severity": severity,
        "age": 8 + (trait if is_confounded else rng.normal(size=48)),
    }
    measures = {"child": ids, "signal": trait + 0.3 * rng.normal(size=48), "noise": rng.normal(size=48)}
    directory.mkdir(exist_ok=True)
    pl.DataFrame(sheet).write_csv(directory / "sheet.csv")
    pl.DataFrame(measures).write_csv(directory / "measures.csv")
    (directory / "study.toml").write_text(
        f'[participants]\nfile = "sheet.csv"\nid = "child"\nage = "age"\n{TARGETS.get(target, target)}\n'
        '[[measures]]\nfiles = "measures.csv"\n[evaluation]\nrepeats = 1\n[audit]\npermutations = 0\n'
    )
    return directory / "study.toml"
