import numpy as np
import polars as pl
from PIL import Image

from gazefold._utils.formatting import METRIC_TITLES
from gazefold.analyses.audit.confounds import CONFOUND_TEXTS, get_baseline_name
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.features.image_statistics import compute_image_features
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import create_method
from gazefold.preprocessing.quality import compute_participant_quality
from gazefold.report.glossary import collect_terms, get_definition, render_feature


def test_every_reported_name_has_a_definition(small_cohort, tmp_path):
    method = create_method("auto")
    prepared, _ = prepare_participants(method, small_cohort.recordings)
    state = method.fit(build_training_set(method, prepared, small_cohort, small_cohort.participant_ids), 0)
    image = np.zeros((20, 20, 3), np.uint8)
    image[5:9, 5:9] = 200
    Image.fromarray(image).save(path := tmp_path / "scanpath.png")
    names = [
        *method.explain(state, prepared)["contributions"]["feature"].unique(),
        *compute_image_features(pl.DataFrame({"file": [str(path)], "checksum": [""]})),
        *compute_participant_quality(small_cohort.recordings).columns[1:],
        *METRIC_TITLES,
        *map(get_baseline_name, CONFOUND_TEXTS),
    ]
    assert len(names) > 100
    assert [name for name in names if not get_definition(name)] == []


def test_terms_are_escaped_and_listed_once():
    html = (
        render_feature("dwell_share, <b>eyes") + render_feature("dwell_share, mouth") + render_feature("<i>")
    )
    assert "<b>" not in html and "<i>" not in html
    assert collect_terms(html) == [("Dwell share", get_definition("dwell_share"))]
