"""A filled cache of exports gives the same result as an empty one, after each kind of change."""

import os

import pytest
from gaze_builders import format_export, make_samples, write_gaze_study

from gazefold import check, convert
from gazefold._utils.cache import use_temporary_cache
from gazefold.io.gaze_file import load_gaze_file
from gazefold.io.readers import registry
from gazefold.preprocessing.loading import export_cache


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(export_cache, "MIN_STUDY_BYTES", 0)
    exports = {
        f"p{number}": format_export(
            a=make_samples((500, 100 * number, 100), (200, 700, 700)),
            b=make_samples((300, 400, 50 * number), (100 * number, None, None)),
        )
        for number in (1, 2, 3)
    }
    path = write_gaze_study(tmp_path, **exports)
    for export in (tmp_path / "gaze").iterdir():
        os.utime(export, (0, 0))
    with use_temporary_cache() as cache:
        check(path)
        assert len(cache.list_entries()) == len(exports)
        yield path


def replace_text(path, old, new):
    """Edit a file, and restore its modification time as a backup program does."""
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, (0, 0))


def append_settings(study, text):
    study.write_text(f"{study.read_text()}\n{text}\n")


CHANGES = {
    "export of the same size": lambda study: replace_text(study.parent / "gaze" / "p1.csv", ",a\n", ",c\n"),
    "deleted export": lambda study: (study.parent / "gaze" / "p3.csv").unlink(),
    "replaced export": lambda study: (study.parent / "gaze" / "p3.csv").replace(
        study.parent / "gaze" / "p1.csv"
    ),
    "sheet": lambda study: replace_text(study.parent / "sheet.csv", "p3,ASD", "p3,TD"),
    "reader setting": lambda study: append_settings(study, "lost = 700"),
    "screen": lambda study: append_settings(study, "screen = { size_px = [650, 650] }"),
    "quality threshold": lambda study: append_settings(study, "[exclude]\ntrial_max_lost_share = 0.45"),
    "fixation threshold": lambda study: append_settings(study, "[detection]\nmin_duration_ms = 250"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_result_after_a_change_equals_that_of_an_empty_cache(study, change):
    original_result = check(study)
    CHANGES[change](study)
    cached_result = check(study)
    with use_temporary_cache():
        assert cached_result == check(study) != original_result


def test_new_code_version_parses_the_exports_again(study, monkeypatch):
    def load_with_note(file):
        parsed = load_gaze_file(file)
        parsed.notes.append("Parsed by the new version.")
        return parsed

    monkeypatch.setattr(export_cache, "load_gaze_file", load_with_note)
    assert "Parsed by the new version." not in check(study)["notes"]
    monkeypatch.setattr(export_cache, "compute_code_version", lambda: "new")
    assert "Parsed by the new version." in check(study)["notes"]


@pytest.mark.parametrize("change", ["sheet", "quality threshold", "fixation threshold"])
def test_change_after_reading_reuses_the_parsed_exports(study, change, monkeypatch):
    CHANGES[change](study)
    with use_temporary_cache():
        expected_tables = convert(study).get_tables()
    monkeypatch.delattr(registry, "detect_reader")
    tables = convert(study).get_tables()
    assert all(table.equals(tables[name]) for name, table in expected_tables.items())
