import pytest
from gaze_builders import format_export, make_samples, write_gaze_study
from polars.testing import assert_frame_equal

from gazefold import InputError, convert
from gazefold.config.study import read_study
from gazefold.core import schemas
from gazefold.core.exclusions import ExclusionCode
from gazefold.preprocessing.cohort import load_cohort
from gazefold.preprocessing.loading.study_data import load_study_data
from gazefold.preprocessing.pipeline import Preprocessor
from gazefold.preprocessing.trial_exclusion import ExclusionMode

TRACKED = make_samples((500, 100, 100), (500, 400, 300), noise=1)
HALF_LOST = make_samples((500, 100, 100), (500, None, None), noise=1)
SETTINGS = """
[stimuli]
exclude = "calibration"
[exclude]
participants = { c = "withdrew" }
trial_max_lost_share = 0.4
[[aois]]
regions = [{ aoi = "left", points = [[0, 0], [200, 200]] }]
"""


@pytest.fixture
def study(tmp_path):
    exports = {
        "a": format_export(calibration=TRACKED, face=TRACKED, toy=HALF_LOST),
        "b": format_export(face=make_samples((500, 100, 100), (500, 400, 300), rate_hz=200, noise=1)),
        "c": format_export(face=TRACKED),
    }
    return read_study(write_gaze_study(tmp_path, SETTINGS, **exports))


@pytest.mark.parametrize(
    ("mode", "trial_count"),
    [(ExclusionMode.DROP, 3), (ExclusionMode.IGNORE_QUALITY, 4), (ExclusionMode.MARK, 5)],
)
def test_fit_transform_equals_fit_then_transform(study, mode, trial_count):
    raw_data, preprocessor = load_study_data(study), Preprocessor(study, mode)
    fitted, expected = preprocessor.fit_transform(raw_data)
    assert fitted == preprocessor.fit(raw_data)
    assert (fitted.study.detection.method, fitted.study.detection.rate_hz) == ("adaptive", 100)
    actual = fitted.transform(raw_data)
    assert actual.recordings.trials.height == trial_count
    assert (actual.exclusions, actual.notes) == (expected.exclusions, expected.notes)
    for name, table in expected.recordings.get_tables().items():
        assert_frame_equal(actual.recordings.get_tables()[name], table)


def test_preprocessing_does_not_modify_its_input(study):
    raw_data = load_study_data(study)
    content_hash = raw_data.recordings.compute_content_hash()
    Preprocessor(study).fit_transform(raw_data)
    assert raw_data.recordings.compute_content_hash() == content_hash
    assert (raw_data.exclusions, raw_data.notes, study.detection.method) == ((), (), "auto")


def test_exclusions_have_the_code_of_their_step(study):
    assert [(exclusion.participant, exclusion.code) for exclusion in load_cohort(study).exclusions] == [
        ("c", ExclusionCode.MANUAL),
        ("a", ExclusionCode.STIMULUS_FILTER),
        ("a", ExclusionCode.QUALITY_LIMIT),
    ]


def test_tables_conform_to_their_schemas(small_cohort):
    recordings = small_cohort.recordings
    for table, schema in [
        (recordings.samples, schemas.SAMPLE_SCHEMA),
        (recordings.fixations, schemas.FIXATION_SCHEMA),
        (recordings.trials, schemas.TRIAL_SCHEMA),
        (small_cohort.participants, schemas.PARTICIPANT_SCHEMA),
    ]:
        assert table.select(schema.names()).schema == schema


def test_convert_returns_exclusions_and_notes(tmp_path):
    export = format_export(face=TRACKED)
    result = convert(write_gaze_study(tmp_path, a=export + export.splitlines()[-1] + "\n"))
    assert [(exclusion.code, exclusion.count) for exclusion in result.exclusions] == [
        (ExclusionCode.DUPLICATE, 1)
    ]
    assert len(result.notes) == 1 and result.samples.height == TRACKED.height


def test_convert_rejects_duplicate_output_paths(study, tmp_path):
    with pytest.raises(InputError, match="`samples` and `fixations` have the same output path"):
        convert(study.path, tmp_path / "out.csv", tmp_path / "out.csv")


def test_study_path_is_neither_serialized_nor_a_setting(study):
    assert "path" not in study.model_dump()
    study.path.write_text('path = "other.toml"\n' + study.path.read_text())
    with pytest.raises(InputError, match="path is not a known setting"):
        read_study(study.path)


def test_cohort_repr_summarizes_and_escapes(study):
    cohort = load_cohort(study.model_copy(update={"name": "<b>"}))
    assert repr(cohort).startswith("Cohort(name='<b>', participants=2, groups={'ASD': 1, 'TD': 1}, excluded_")
    assert "&lt;b&gt;" in cohort._repr_html_()
    assert (
        repr(cohort.recordings)
        == "Recordings(participants=2, samples=300, fixations=4, trials=2, saccades=2)"
    )
