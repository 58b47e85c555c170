"""No command destroys a file that it did not write, or that changed since."""

import errno
import json
import os
import stat

import polars as pl
import pytest

import gazefold
from gazefold._utils.manifest import MANIFEST_NAME
from gazefold._utils.staging import stage_output_directory
from gazefold.exceptions import InputError


def write_files(directory, *names, command="run", text="old", error=None):
    with stage_output_directory(directory, command, names) as staging:
        for name in names:
            (staging / name).write_text(text)
        if error:
            raise error


def read_files(directory):
    return {path.name: path.read_text() for path in directory.glob("[!.]*") if path.is_file()}


def test_output_is_replaced_atomically(tmp_path):
    write_files(tmp_path, "a", "b")
    (tmp_path / "user").write_text("user")
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, "a", text="new", error=KeyboardInterrupt)
    assert read_files(tmp_path) == {"a": "old", "b": "old", "user": "user"}
    write_files(tmp_path, "a", text="new")
    assert read_files(tmp_path) == {"a": "new", "user": "user"}


@pytest.mark.parametrize(
    ("name", "command", "cause"),
    [("user", "run", "not written by gazefold"), ("a", "zones", "of `gazefold run`"), ("a", "demo", "run`")],
)
def test_conflict_is_refused_before_the_work_starts(name, command, cause, tmp_path):
    write_files(tmp_path, "a")
    (tmp_path / "user").write_text("user")
    with pytest.raises(InputError, match=cause):
        write_files(tmp_path, name, command=command, error=AssertionError("the work started"))
    assert read_files(tmp_path) == {"a": "old", "user": "user"}


def test_edited_file_is_neither_replaced_nor_removed(tmp_path):
    write_files(tmp_path, "a", "b")
    (tmp_path / "b").write_text("edit")
    with pytest.raises(InputError, match="b was edited"):
        write_files(tmp_path, "a", error=AssertionError("the work started"))


def test_edit_during_the_work_keeps_both_versions(tmp_path):
    write_files(tmp_path, "a")
    with (
        pytest.raises(InputError, match="new results are in"),
        stage_output_directory(tmp_path, "run") as new,
    ):
        (new / "a").write_text("new")
        (tmp_path / "a").write_text("edit")
    assert sorted(path.read_text() for path in tmp_path.rglob("a")) == ["edit", "new"]


def test_demo_results_may_be_replaced(tmp_path):
    write_files(tmp_path, "a", "b", command="demo")
    write_files(tmp_path, "a", text="new")
    assert read_files(tmp_path) == {"a": "new"}


def test_manifest_without_checksums_compares_modification_times(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / MANIFEST_NAME).write_text(json.dumps({"a": "run"}))
    written_s = (tmp_path / MANIFEST_NAME).stat().st_mtime
    os.utime(tmp_path / "a", (written_s + 60, written_s + 60))
    with pytest.raises(InputError, match="was edited"):
        write_files(tmp_path, "a")
    os.utime(tmp_path / "a", (written_s - 1, written_s - 1))
    write_files(tmp_path, "a", text="new")
    assert read_files(tmp_path) == {"a": "new"}


def test_full_disk_gives_a_message(tmp_path):
    write_files(tmp_path, "a")
    with pytest.raises(InputError, match="disk is full"):
        write_files(tmp_path, "a", text="new", error=OSError(errno.ENOSPC, "No space left on device"))
    assert read_files(tmp_path) == {"a": "old"}


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs the /dev/full device")
@pytest.mark.parametrize("write_table", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_full_disk_is_recognized_in_polars_errors(write_table, tmp_path):
    with pytest.raises(InputError, match="disk is full"), stage_output_directory(tmp_path, "run"):
        write_table(pl.DataFrame({"x": [1]}), "/dev/full")


def test_staging_directory_has_default_permissions(tmp_path):
    (tmp_path / "reference").mkdir()
    with stage_output_directory(tmp_path, "run") as staging:
        assert stat.S_IMODE(staging.parent.stat().st_mode) == stat.S_IMODE(
            (tmp_path / "reference").stat().st_mode
        )


def test_convert_keeps_a_vendor_export_and_replaces_its_previous_output(tmp_path):
    simulation = gazefold.Simulation(cases=1, controls=1, stimuli=1, trial_ms=1000)
    exports = gazefold.simulate_study(tmp_path / "study", simulation, "gazepoint").with_name("exports")
    source, vendor_export = (min(exports.glob(f"*_{name}.csv")) for name in ("all_gaze", "fixations"))
    expected = vendor_export.read_bytes()
    with pytest.raises(InputError, match="not written by gazefold"):
        gazefold.convert(source, fixations=vendor_export)
    assert vendor_export.read_bytes() == expected

    for detector in ("adaptive", "vendor"):
        fixations = gazefold.convert(source, fixations=tmp_path / "f.csv", detector=detector).fixations
        assert pl.read_csv(tmp_path / "f.csv")["duration_ms"].sum() == pytest.approx(
            fixations["duration_ms"].sum()
        )


def test_zones_keeps_the_results_of_run(small_study, tmp_path):
    write_files(tmp_path, "report.html")
    with pytest.raises(InputError, match="result of `gazefold run`"):
        gazefold.find_zones(small_study, tmp_path)
