from dataclasses import replace

from builders import build_fixation_cohort

from gazefold.analyses.summary.procedure import describe_procedure
from gazefold.config.study import Study
from gazefold.core.exclusions import Exclusion


def test_procedure_states_window_rules_and_counts():
    study = Study(trials={"window_ms": (200, 3000)}, exclude={"trial_max_lost_share": 0.4, "min_trials": 2})
    cohort = replace(
        build_fixation_cohort(),
        resolved_study=study,
        exclusions=(Exclusion("trial", "too much lost tracking", 3, "P001"),),
    )
    text = " ".join(describe_procedure(cohort))
    for expected in (
        "1000 × 800 pixels",
        "60 trials of 3 stimuli",
        "200 to 3000 ms",
        "Trials were excluded if they had more than 40% of the tracking lost.",
        "Participants were excluded if they had fewer than 2 trials.",
        f"3 trials were excluded (3 {cohort.groups['P001']}): too much lost tracking (n = 3).",
    ):
        assert expected in text
    assert not any(word in text for word in ("Hz", "image", "photograph", "degree"))


def test_procedure_states_rate_and_geometry(small_cohort):
    text = " ".join(describe_procedure(small_cohort))
    assert "60 Hz" in text and "33.7 × 27 cm and was viewed from 60 cm" in text
