"""Record what lmerTest and MNE compute for the tests' inputs.

Run `python tests/planned_references.py`. It needs MNE, and R with the packages lme4 and lmerTest.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from planned_builders import simulate_null_study

REFERENCE_PATH = Path(__file__).parent / "analyses" / "planned" / "references.json"
PERMUTATION_COUNT = 20_000

_R_SCRIPT = """
suppressMessages(library(lmerTest))
options(contrasts = c("contr.sum", "contr.poly"))
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
data$age <- data$age - mean(data$age[!duplicated(data$participant)])
table <- anova(lmer(as.formula(commandArgs(TRUE)[2]), data), type = 3)
rows <- sprintf("%s %.10g %.10g %.10g\\n", rownames(table), table$`F value`, table$DenDF, table$`Pr(>F)`)
cat(rows, sep = "")
"""
# By name: the settings of the analysis, and the same model for lmer.
MIXED_MODELS = {
    "groups": ({"compare": "group", "covariates": "age"}, "value ~ group + age + (1 | participant)"),
    "three groups": ({"compare": "three_groups"}, "value ~ three_groups + (1 | participant)"),
    "interaction": (
        {"compare": ["group", "condition"]},
        "value ~ group * condition + (1 | participant) + (1 | participant:condition)",
    ),
    "siblings": (
        {"compare": "group", "families": "concordant"},
        "value ~ group + (1 | participant) + (1 | family)",
    ),
}


def simulate_time_courses():
    """Return two samples of shape (participant, bin), with a positive and a negative effect in the first."""
    rng = np.random.default_rng(0)
    first, second = (rng.normal(size=(count, 42)) for count in (15, 22))
    first, second = (sample[:, 2:] + sample[:, 1:-1] + sample[:, :-2] for sample in (first, second))
    first[:, 8:14] += 1.3
    first[:, 25:30] -= 1.2
    return first, second


def record_mixed_model(settings, formula):
    observations, participants = simulate_null_study(0, 1, settings.get("families"))
    table = observations.units.with_columns(
        *(variable.values.alias(name) for name, variable in observations.variables.items()),
        value=observations.values[:, 0],
    )
    with tempfile.TemporaryDirectory() as directory:
        table.join(participants, on="participant").write_csv(path := Path(directory, "trials.csv"))
        Path(directory, "model.R").write_text(_R_SCRIPT)
        output = subprocess.check_output(["Rscript", Path(directory, "model.R"), path, formula], text=True)
    rows = (line.split() for line in output.splitlines())
    return {term: dict(zip(("f", "df", "p"), map(float, values), strict=True)) for term, *values in rows}


def record_cluster_tests():
    from mne import stats
    from scipy.stats import t

    first, second = simulate_time_courses()
    options = {"n_permutations": PERMUTATION_COUNT, "rng": 0, "out_type": "indices", "verbose": False}
    results = {
        "one sample": stats.permutation_cluster_1samp_test(
            first, t.ppf(0.975, len(first) - 1), tail=0, **options
        ),
        "Welch": stats.permutation_cluster_test(
            [first, second],
            t.ppf(0.975, len(first) + len(second) - 2),
            # With two samples, MNE keeps each permutation's largest signed mass, so two tails need |t|.
            stat_fun=lambda a, b: abs(stats.ttest_ind_no_p(a, b, equal_var=False)),
            tail=1,
            **options,
        ),
    }
    return {
        name: sorted(
            (int(bins[0]), int(bins[-1]) + 1, abs(float(values[bins].sum())), float(p))
            for (bins,), p in zip(clusters, p_values, strict=True)
        )
        for name, (values, clusters, p_values, _) in results.items()
    }


if __name__ == "__main__":
    mixed_models = {name: record_mixed_model(*model) for name, model in MIXED_MODELS.items()}
    REFERENCE_PATH.write_text(
        json.dumps({"lmerTest": mixed_models, "MNE": record_cluster_tests()}, indent=1) + "\n"
    )
