from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort
from pursuit_task import build_video_cohort

from gazefold.analyses.gaze_density.analysis import GazeDensityAnalysis

ANALYSIS = GazeDensityAnalysis()


def test_timeline_and_scene_locate_the_divergence():
    cohort = build_video_cohort(divergent_ms=(4000, 5000), stimulus="<b>$1$.mp4")
    result = ANALYSIS.compute(cohort)
    aucs = {span.start_ms: span.roc_auc for span in result.spans}
    assert aucs.pop(4000) == 1 and len(aucs) == 11
    assert np.mean(list(aucs.values())) == pytest.approx(0.5, abs=0.12)
    scene = result.scenes[0]
    assert scene.span.start_ms == 4000 and scene.span.viewer_counts == [12, 12]
    peak_columns = scene.densities.sum(axis=1).argmax(axis=1)
    assert (peak_columns + 0.5) / scene.densities.shape[2] == pytest.approx([0.3, 0.7], abs=0.03)
    assert list(result.to_dict()) == ["spans"]
    html = ANALYSIS.build_section(result, cohort).render_html()
    assert html.count("<figure>") == 2 and "<b>" not in html


def test_pictures_have_an_early_and_a_late_span():
    cohort = build_fixation_cohort(trials=2)
    result = ANALYSIS.compute(cohort)
    assert [(span.stimulus[-1], span.start_ms) for span in result.spans] == [
        (name, start_ms) for name in "12" for start_ms in (0, 1000)
    ]
    assert len({scene.span.stimulus for scene in result.scenes}) == len(result.scenes) == 2
    assert ANALYSIS.build_section(result, cohort).render_html().count("<figure>") == 2


def test_section_explains_absence_of_shared_moments():
    cohort = build_video_cohort(2)
    assert "No moment" in ANALYSIS.build_section(ANALYSIS.compute(cohort), cohort).render_html()


def test_is_not_applicable_without_two_classes():
    cohort = build_video_cohort(2)
    assert ANALYSIS.is_applicable(cohort)
    for label in (pl.lit(None), pl.lit(1)):
        assert not ANALYSIS.is_applicable(
            replace(cohort, participants=cohort.participants.with_columns(label=label))
        )
