import shutil
from pathlib import Path

import pytest
from PIL import Image

from gazefold import InputError, Simulation, check, init, run, simulate_study
from gazefold.config.study import read_study
from gazefold.simulation.study import WRITERS

EXPORT_HEADER = "RecordingTime [ms],Point of Regard Right X [px],Point of Regard Right Y [px]\n"
SHEET = "id,group\n" + "".join(f"{n},{('ASD', 'TD')[n % 2]}\n" for n in range(1, 7))


def format_export(seed):
    return EXPORT_HEADER + "".join(f"{20 * n},{100 + seed},{200 + n % 2}\n" for n in range(20))


def write_and_init(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    proposal = init(directory)
    return proposal, proposal.path.read_text(encoding="utf-8")


@pytest.mark.parametrize("vendor", WRITERS)
def test_init_output_is_usable_for_each_vendor(tmp_path, vendor):
    simulation = Simulation(cases=5, controls=5, effect=6, stimuli=2, trial_ms=3000)
    simulate_study(tmp_path / "étude 1", simulation, vendor).unlink()
    proposal = init(tmp_path / "étude 1")
    assert proposal.is_complete
    settings = read_study(proposal).participants
    assert (settings.id, settings.label, settings.positive, settings.age, settings.sex) == (
        "id",
        "group",
        ["ASD"],
        "age",
        "sex",
    )
    overview = check(proposal)
    assert overview["participants"] == 10
    assert not [row for row in overview["exclusions"] if row["unit"] != "row"]
    # One sample format and one fixation format suffice; `benchmarks/init_then_run.py` runs all.
    if vendor in ("gazepoint", "smi-event-statistics"):
        assert run(proposal, "features", tmp_path / "results").predictions["participant"].n_unique() == 10


def test_existing_study_file_is_not_overwritten(tmp_path, command):
    (tmp_path / "study.toml").write_text("# mine")
    process = command("init", tmp_path)
    assert (process.returncode, "exists already" in process.stderr) == (2, True)
    assert (tmp_path / "study.toml").read_text() == "# mine"


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("raw/{n}.csv", "raw/*.csv"),
        ("raw/2024-03-1{m}_child{n}_export.csv", "raw/2024-03-*_child{participant}_export.csv"),
        ("{group}/sub-0{n}/gaze.csv", "*/sub-{participant}/gaze.csv"),
        ("{group}/{n}.csv", "*/*.csv"),
    ],
)
def test_ids_are_captured_from_paths_and_group_directory_is_not_stimulus(tmp_path, name, pattern):
    files = {name.format(n=n, m=n % 2, group=("asd", "td")[n % 2]): format_export(n) for n in range(1, 7)}
    proposal, _ = write_and_init(tmp_path, files | {"sheet.csv": SHEET})
    assert read_study(proposal).gaze[0].files == pattern
    assert check(proposal)["participants"] == 6


@pytest.mark.parametrize(("parts", "capture"), [(("faces", "toys"), "{stimulus}"), (("T1", "T2"), "{visit}")])
def test_recurring_directories_become_stimuli_or_visits(tmp_path, parts, capture):
    files = {
        f"{part}/{n}.csv": format_export(n + 10 * index)
        for index, part in enumerate(parts)
        for n in range(1, 7)
    }
    assert (
        read_study(write_and_init(tmp_path, files | {"sheet.csv": SHEET})[0]).gaze[0].files
        == f"{capture}/*.csv"
    )


def test_other_matching_files_are_skipped_and_reported(tmp_path):
    other_files = {
        "notes.csv": "what,when\nlunch,noon\n",
        "aoi.csv": "Participant,AOI Name,Net Dwell Time [ms]\n1,eyes,5\n",
    }
    proposal, text = write_and_init(
        tmp_path, {f"{n}.csv": format_export(n) for n in range(1, 7)} | other_files | {"sheet.csv": SHEET}
    )
    assert read_study(proposal).gaze[0].skip == ["aoi.csv", "notes.csv"]
    assert "Not used: aoi.csv. It is an SMI BeGaze export without gaze" in text
    assert check(proposal)["participants"] == 6


def test_sheet_columns_are_proposed_and_ambiguous_class_is_marked(tmp_path):
    rows = "".join(f"{9 - n};{n};{'MF'[n % 2]};0{n}/02/2024;{'AB'[n > 3]};{n},5\n" for n in range(1, 7))
    sheet = "Our children\n\nNo.;Child ID;Gender;Test date;Dx;Age (years)\n" + rows
    proposal, text = write_and_init(
        tmp_path, {f"raw/{n}.csv": format_export(n) for n in range(1, 7)} | {"list.csv": sheet}
    )
    settings = read_study(proposal).participants
    assert (settings.id, settings.label, settings.sex, settings.age) == (
        "Child ID",
        "Dx",
        "Gender",
        "Age (years)",
    )
    assert (settings.positive, settings.date, proposal.is_complete) == ([], None, False)
    assert "whether the day or the month comes first" in " ".join(text.replace("# ", "").split())
    with pytest.raises(InputError, match="positive"):
        run(proposal, out=tmp_path / "results")
    proposal.path.write_text(text.replace('positive = ""', 'positive = "A"'), encoding="utf-8")
    assert [group["participants"] for group in check(proposal)["groups"]] == [3, 3]


def test_third_group_is_excluded_by_negative_setting(tmp_path):
    proposal, _ = write_and_init(tmp_path, {"raw/1.csv": format_export(1), "sheet.csv": SHEET + "7,ADHD\n"})
    assert read_study(proposal).participants.negative == ["TD"]


def test_missing_sheet_and_unknown_ids_are_marked(tmp_path):
    assert "FILL IN: no sheet" in write_and_init(tmp_path / "a", {"x.csv": format_export(1)})[1]
    proposal, _ = write_and_init(
        tmp_path / "b", {"ann.csv": format_export(1), "bo.csv": format_export(2), "sheet.csv": SHEET}
    )
    assert "that is not in the sheet" in proposal.findings[-1]


def test_custom_columns_are_inferred_or_marked(tmp_path):
    rows = "".join(f"{n / 50},0.{n + 10},0.5\n" for n in range(30))
    files = {f"gaze/{n}.csv": "Time,gaze_x,gaze_y\n" + rows for n in range(1, 7)} | {"sheet.csv": SHEET}
    source = read_study(write_and_init(tmp_path / "a", files)[0]).gaze[0]
    assert (source.columns, source.units.position) == (
        {"time": "Time", "x": "gaze_x", "y": "gaze_y"},
        "normalized",
    )
    proposal, _ = write_and_init(
        tmp_path / "b", {name: text.replace("gaze_", "a") for name, text in files.items()}
    )
    with pytest.raises(InputError, match="fill in the name of the column for x, y"):
        check(proposal)


def test_images_are_used_without_exports(tmp_path):
    for n in range(1, 7):
        Image.new("RGB", (8, 8 + n)).save(tmp_path / f"TS{90 + n}_{n}.png")
    proposal, _ = write_and_init(tmp_path, {"sheet.csv": SHEET})
    assert read_study(proposal).scanpath_images[0].files == "*_{participant}.png"


def test_directory_without_exports_is_rejected_with_advice(tmp_path):
    with pytest.raises(InputError, match=r"no export that gazefold can read.*IDF Converter"):
        write_and_init(tmp_path, {"a.idf": "\0\1", "sheet.csv": SHEET})
    assert not (tmp_path / "study.toml").exists()


@pytest.mark.parametrize("name", ["cilia", "ems", "etsp"])
def test_proposal_matches_reference_study_file(shared_data, tmp_path, name):
    directory = shutil.copytree(
        shared_data / name,
        tmp_path / name,
        ignore=shutil.ignore_patterns("study.toml"),
        copy_function=shutil.copyfile,
    )
    Path(directory).chmod(0o755)
    proposed, reference = read_study(init(directory)), read_study(shared_data / name)
    keys = {"file", "id", "label", "age", "sex", "date"}
    assert proposed.participants.model_dump(include=keys) == reference.participants.model_dump(include=keys)
    assert [source.columns for source in proposed.fixations] == [
        source.columns for source in reference.fixations
    ]
    assert (len(proposed.gaze), len(proposed.scanpath_images)) == (
        len(reference.gaze),
        len(reference.scanpath_images),
    )
