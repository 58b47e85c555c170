"""Coverage of the fitted models' population ROC-AUC by the confidence intervals (simulated).

    python benchmarks/audit_coverage.py [COHORTS] [PARTICIPANTS]

Each cohort is cross-validated by `features` with the default folds. The estimand is the mean ROC-AUC of those
ten fitted models on 1,000 new children from the same population.
"""

import numpy as np
from audit_cohorts import (
    build_simulated_cohort,
    cross_validate_prepared,
    parse_arguments,
    simulate_participants,
)

from gazefold.methods.features.method import FeaturesMethod
from gazefold.stats.metrics import compute_roc_auc
from gazefold.stats.target_metrics import estimate_metrics


class RecordingFeaturesMethod(FeaturesMethod):
    def __init__(self) -> None:
        super().__init__()
        self.states = []

    def fit(self, training, seed):
        self.states.append(super().fit(training, seed))
        return self.states[-1]


def evaluate_cohort(effect: float, size: int, seed: int, test_population) -> list[float]:
    method = RecordingFeaturesMethod()
    simulated = simulate_participants("balanced", size, np.random.default_rng([1, seed]), effect)
    cohort = build_simulated_cohort(simulated)
    predictions = cross_validate_prepared(cohort, simulated.prepared, method, seed).predictions[method.label]
    scores = (
        method.predict(state, test_population.prepared)["probability"].to_numpy() for state in method.states
    )
    true_auc = np.mean([compute_roc_auc(test_population.labels, score) for score in scores])
    labels, probability = predictions["label"].to_numpy(), predictions["probability"].to_numpy()
    auc = estimate_metrics(labels, probability, np.arange(size), seed)["roc_auc"]
    is_covered = auc.low <= true_auc <= auc.high, auc.paper_low <= true_auc <= auc.paper_high
    return [true_auc, *is_covered, auc.high - auc.low, auc.paper_high - auc.paper_low]


if __name__ == "__main__":
    cohorts, size = parse_arguments(200)
    for effect in (0.0, 1.5):
        test_population = simulate_participants("balanced", 1000, np.random.default_rng(2), effect)
        true_auc, coverage, paper_coverage, width, paper_width = np.mean(
            [evaluate_cohort(effect, size, seed, test_population) for seed in range(cohorts)], axis=0
        )
        print(
            f"{cohorts} cohorts of {size}, true ROC-AUC {true_auc:.2f}: "
            f"the default interval covers {coverage:.1%} "
            f"(width {width:.2f}), the paper's {paper_coverage:.1%} (width {paper_width:.2f})",
            flush=True,
        )
