import numpy as np
import pytest
from gaze_builders import format_export, make_samples, write_gaze_study

from gazefold import InputError, check, cross_validate, init, load_cohort, read_study
from gazefold.analyses.audit.unused_families import check_family_columns, find_unused_family_columns
from gazefold.core.families import find_family_columns, merge_families


def is_flagged(values, labels, header="x"):
    column = {str(index): str(value) for index, value in enumerate(values) if value is not None}
    return bool(
        find_family_columns({header: column}, {str(index): int(label) for index, label in enumerate(labels)})
    )


@pytest.mark.parametrize("sort_by_class", [False, True])
@pytest.mark.parametrize("format_id", [int, "K{}".format, lambda number: 1000 + 7 * number])
def test_repeated_children_are_found_whatever_the_header(format_id, sort_by_class):
    labels = np.repeat([0, 1], 10) if sort_by_class else np.random.default_rng(0).permutation(20) % 2
    assert is_flagged([format_id(number // 2) for number in range(40)], np.repeat(labels, 2))


def test_siblings_among_unrelated_participants_are_found():
    sizes = np.random.default_rng(0).permutation([1] * 46 + [2] * 12 + [3] * 2)
    families, labels = np.repeat(np.arange(60), sizes), np.repeat(np.arange(60) < 30, sizes)
    assert is_flagged(families, labels)
    assert not is_flagged(families, np.random.default_rng(0).permutation(labels))
    twins_only = [
        number if label and sizes[number] > 1 else None
        for number, label in zip(families, labels, strict=True)
    ]
    assert is_flagged(twins_only, labels, "Twin pair")


@pytest.mark.parametrize(("spread", "effect", "decimals"), [(15, 2, 0), (4, 4, 0), (1, 3, 1), (30, 0, 0)])
def test_scores_that_predict_the_label_are_rarely_flagged(spread, effect, decimals):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    scores = (rng.normal(effect * labels, size=(200, 60)) * spread).round(decimals)
    assert sum(is_flagged(row, labels) for row in scores) <= 4


def test_families_are_connected_across_columns():
    families = merge_families([["a", "a", "b", "c", None], [None, "h", "h", None, None]], 5)
    assert families[0] == families[1] == families[2] != families[3]
    assert families[4] is None


def test_unused_child_column_stops_training_until_it_is_declared(tmp_path):
    exports = {
        f"r{n}": format_export(a=make_samples((400, 100 + n, 100), noise=1, seed=n)) for n in range(24)
    }
    path = write_gaze_study(tmp_path, **exports)
    sheet_path, text = tmp_path / read_study(path).participants.file, path.read_text()
    sheet_path.write_text(
        "id,Kid,group\n" + "".join(f"r{n},{n // 2},{('ASD', 'TD')[n // 2 % 2]}\n" for n in range(24))
    )
    study = read_study(path)
    with pytest.raises(InputError, match='"Kid" forms 12 small groups'):
        cross_validate(study, load_cohort(study))
    assert any('family = "Kid"' in note for note in check(path)["notes"])
    for key in ("family", "not_family"):
        path.write_text(text.replace("[participants]", f'[participants]\n{key} = "kid"'))
        study = read_study(path)
        cohort = load_cohort(study)
        check_family_columns(study, cohort)
        assert cohort.participants["family"].drop_nulls().n_unique() == (12 if key == "family" else 0)
    path.unlink()
    assert read_study(init(tmp_path)).participants.family == "Kid"


def test_questionnaire_scores_of_a_real_study_are_not_families(shared_data):
    study = read_study(shared_data / "osie-retest")
    cohort = load_cohort(study)
    assert "srs" in cohort.other_columns
    assert find_unused_family_columns(study, cohort) == []
