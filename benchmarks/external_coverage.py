"""Coverage of the intervals of an external validation, for normally distributed log odds (simulated).

    python benchmarks/external_coverage.py [COHORTS]

Only the small-sample limits are computed. A reported interval also includes the bootstrap interval, so it
covers at least as often.
"""

import sys
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from gazefold.stats.metrics import compute_metric_limits, compute_weighted_metrics

CLASS_SIZES = [(1, 1), (3, 3), (30, 5), (26, 26), (100, 100)]
TRUE_AUCS = [0.5, 0.8, 0.97]
POPULATION_SIZE = 100_000


def measure_coverage(sizes: tuple[int, int], true_auc: float, cohort_count: int) -> dict[str, float]:
    rng = np.random.default_rng(0)

    def simulate(labels: np.ndarray) -> np.ndarray:
        return expit(rng.normal(2**0.5 * ndtri(true_auc) * (labels - 0.5)))

    labels = np.repeat([0, 1], sizes)
    population = labels.repeat(POPULATION_SIZE // len(labels))
    truth = compute_weighted_metrics(population, simulate(population), np.ones((1, len(population))))
    limits = [compute_metric_limits(labels, simulate(labels)) for _ in range(cohort_count)]
    return {
        name: np.mean(
            [low <= value <= high for low, high in (row[name] for row in limits) if not np.isnan(low)]
        )
        for name, (value,) in truth.items()
    }


if __name__ == "__main__":
    cohort_count = int(sys.argv[1]) if sys.argv[1:] else 1000
    table = pl.DataFrame(
        {"sizes": str(sizes), "true_auc": auc} | measure_coverage(sizes, auc, cohort_count)
        for sizes, auc in product(CLASS_SIZES, TRUE_AUCS)
    )
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=3, tbl_width_chars=160):
        print(table, table.drop("sizes", "true_auc").min())
