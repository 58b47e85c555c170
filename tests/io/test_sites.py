import shutil

import pytest
from builders import write_study

from gazefold import InputError, Simulation, check, convert, init, load_cohort, read_study, simulate_study

HEADER = "RecordingTime [ms],Point of Regard Right X [px],Point of Regard Right Y [px]\n"


def format_export(seed):
    return HEADER + "".join(f"{20 * n},{100 + seed},{200 + n % 2}\n" for n in range(20))


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    return directory


def build_exports(*directories):
    return {
        f"{name}/{n}.csv": format_export(10 * index + n)
        for index, name in enumerate(directories)
        for n in (1, 2)
    }


def load_participants(study):
    return load_cohort(read_study(study)).participants


def test_init_pools_three_sites_with_different_vendors_and_colliding_ids(tmp_path):
    for seed, vendor in enumerate(("smi-begaze", "tobii-pro-lab", "eyelink-asc")):
        simulation = Simulation(cases=2, controls=2, stimuli=1, trial_ms=2000, seed=seed)
        simulate_study(tmp_path / f"lab{seed}", simulation, vendor).unlink()
    sheet = tmp_path / "lab1" / "participants.csv"
    sheet.write_text(
        sheet.read_text().replace("id,group", "Subject,Dx").replace("ASD", "autism").replace("TD", "control")
    )
    proposal = init(tmp_path)
    assert proposal.is_complete
    cohort = load_cohort(read_study(proposal))
    counts = cohort.participants.group_by("site", "group").len().sort("site", "group").rows()
    assert counts == [(f"lab{seed}", group, 2) for seed in range(3) for group in ("ASD", "TD")]
    trials = cohort.recordings.trials.join(cohort.participants, on="participant")
    assert trials.n_unique(["site", "tracker"]) == trials.n_unique("tracker") == 3


@pytest.mark.parametrize(
    "sheets",
    [
        {"Oslo list.csv": "id,group\n1,ASD\n2,TD\n", "Rome list.csv": "id,group\n1,TD\n2,TD\n"},
        {"all.csv": "id,group,site\n1,ASD,Oslo\n2,TD,Oslo\n1,TD,Rome\n2,TD,Rome\n"},
    ],
)
def test_init_assigns_directories_to_the_sites_that_they_name(tmp_path, sheets):
    proposal = init(write_files(tmp_path, sheets | build_exports("data/Oslo", "data/Rome")))
    cohort = load_cohort(read_study(proposal))
    assert cohort.groups == {"Oslo_1": "ASD", "Oslo_2": "TD", "Rome_1": "TD", "Rome_2": "TD"}
    assert cohort.recordings.samples["x_px"].unique(maintain_order=True).to_list() == [101, 102, 111, 112]


def test_sheets_of_visits_are_not_sites(tmp_path):
    sheets = {f"{visit}/sheet.csv": "id,group\n1,ASD\n2,TD\n" for visit in ("T1", "T2")}
    proposal = init(write_files(tmp_path, sheets | build_exports("T1", "T2")))
    assert load_participants(proposal)["participant"].to_list() == ["1", "2"]
    assert any(
        "not used as a sheet" in finding and "T2/sheet.csv" in finding for finding in proposal.findings
    )


def write_two_sites(directory, source, second_sheet="id,group\n1,TD\n2,ASD\n"):
    sheets = "".join(f'[[participants.sheets]]\nfile = "{site}.csv"\nsite_name = "{site}"\n' for site in "ab")
    study = f'[participants]\nid = "id"\nlabel = "group"\npositive = "ASD"\n{sheets}[[gaze]]\n{source}'
    files = {"study.toml": study, "a.csv": "id,group\n1,ASD\n2,TD\n", "b.csv": second_sheet}
    return write_files(directory, files | build_exports("a", "b"))


def test_site_is_captured_from_path_and_required_for_ambiguous_id(tmp_path):
    participants = load_participants(write_two_sites(tmp_path, 'files = "{site}/*.csv"'))
    assert participants["participant", "label"].rows() == [("a_1", 1), ("a_2", 0), ("b_1", 0), ("b_2", 1)]
    with pytest.raises(InputError, match='the sites "a" and "b" all use'):
        check(write_two_sites(tmp_path, 'files = "*/*.csv"'))
    with pytest.raises(InputError, match='site "c", but the sheet has "a" and "b"'):
        check(write_two_sites(tmp_path, 'files = "a/*.csv"\nsite = "c"'))


def test_id_of_another_site_does_not_match(tmp_path):
    cohort = load_cohort(read_study(write_two_sites(tmp_path, 'files = "{site}/*.csv"', "id,group\n7,TD\n")))
    assert cohort.participant_ids == ["1", "2"]
    assert cohort.recordings.trials.height == 2


def test_init_finds_id_column_by_its_values_and_roles_by_uncommon_headers(tmp_path):
    rows = "".join(f"k{n},{t // 5 + 1},{20 * t},{100 + n},5,4000\n" for n in (1, 2, 3) for t in range(10))
    sheet = "code,group,participant_gender,DOT\n" + "".join(
        f"k{n},{group},F,2024-03-1{n}\n" for n, group in enumerate(("ASD", "TD", "TD"), 1)
    )
    proposal = init(
        write_files(tmp_path, {"gaze.csv": "Respondent,block,time,x,y,Duration\n" + rows, "sheet.csv": sheet})
    )
    study = read_study(proposal)
    assert study.gaze[0].columns == {"participant": "Respondent", "time": "time", "x": "x", "y": "y"}
    assert (study.participants.sex, study.participants.date) == ("participant_gender", "DOT")
    assert '# GUESS: by its header.\ndate = "DOT"' in proposal.path.read_text()


def test_suggested_aliases_resolve_unmatched_ids(tmp_path):
    files = {f"gaze/{name}.csv": format_export(index) for index, name in enumerate(("G5", "G1O", "G07", "X"))}
    study = write_study(
        tmp_path, "id,group\nG05,ASD\nG10,TD\nG07,TD", data='[[gaze]]\nfiles = "gaze/*"', files=files
    )
    (note,) = (note for note in check(study)["notes"] if "aliases" in note)
    study.write_text(study.read_text().replace("[[gaze]]", note[note.index("aliases =") :] + "\n[[gaze]]"))
    assert load_participants(study)["participant"].to_list() == ["G05", "G07", "G10"]


def test_written_tables_are_read_only_if_the_pattern_matches_nothing_else(tmp_path):
    write_files(tmp_path, {"sheet.csv": "id,group\n1,ASD\n2,TD\n"} | build_exports("raw"))
    study = init(tmp_path).path
    text = study.read_text()
    convert(study, samples=tmp_path / "raw" / "samples.csv")
    assert check(study)["exclusions"] == []
    shutil.move(study, tmp_path / "old.toml")
    assert init(tmp_path).path.read_text() == text
    columns = 'columns = { participant = "participant", time = "time_ms", x = "x_px", y = "y_px" }'
    study.write_text(f'[[gaze]]\nfiles = "raw/samples.*"\n{columns}')
    assert check(study)["participants"] == 2
