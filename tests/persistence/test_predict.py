import shutil

import polars as pl
import pytest
from builders import write_study
from measure_studies import write_measure_study

import gazefold
from gazefold import InputError
from gazefold._utils.cache import get_cache
from gazefold.config.study import Study
from gazefold.persistence.model_file import load_model
from gazefold.persistence.portable_study import make_study_portable
from gazefold.persistence.sections import build_page_names
from gazefold.stats.metrics import compute_roc_auc
from gazefold.workflows.predict import score_participant


def list_exports(study):
    return sorted((study.parent / "exports").iterdir())


def build_fixation_csv(seed, stimuli="abc", count_per_stimulus=12, scale=1):
    rows = (
        f"{name},{n},{scale * (300 + (seed * 131 + n * n * 37 + ord(name) * 53) % 401)},"
        f"{scale * (200 + (seed * 71 + n * 97) % 307)},{150 + (seed * 17 + n * 29) % 200}"
        for name in stimuli
        for n in range(count_per_stimulus)
    )
    return "\n".join(["picture,n,x,y,ms", *rows])


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    """A model of a study whose files are named after their participants."""
    directory = tmp_path_factory.mktemp("tables")
    sheet = "id,group,age\n" + "".join(f"kid{n},{('TD', 'ASD')[n % 2]},{3 + n / 4}\n" for n in range(12))
    data = """[[fixations]]
files = "data/fix_{participant}.csv"
columns = { stimulus = "picture", order = "n", x = "x", y = "y", duration = "ms" }
units = { time = "ms", position = "px" }"""
    files = {f"data/fix_kid{n}.csv": build_fixation_csv(n) for n in range(12)}
    gazefold.train(
        write_study(directory, sheet, 'age = "age"', data, files), "features", directory / "m.gazefold"
    )
    return directory / "m.gazefold"


def test_scores_of_new_files_separate_groups(model_file, new_study, tmp_path):
    results = gazefold.predict(model_file, new_study.parent / "exports", tmp_path)
    written = pl.read_csv(tmp_path / "predictions.csv")
    assert written.columns[:3] == ["method", "participant", "probability"]
    sheet = pl.read_csv(new_study.parent / "participants.csv")
    rows = written.join(sheet, left_on="participant", right_on="id")
    assert rows["probability"].count() == 12
    assert (
        compute_roc_auc((rows["group"] == "ASD").cast(int).to_numpy(), rows["probability"].to_numpy()) > 0.85
    )
    pages = sorted((tmp_path / "participants").iterdir())
    assert len(pages) == 12
    assert "What drove the score" in pages[0].read_text(encoding="utf-8")
    assert pages[0].name in results.report.read_text(encoding="utf-8")


def test_score_is_equal_for_single_file_batch_and_study(model_file, new_study, tmp_path):
    batch = gazefold.predict(model_file, list_exports(new_study), tmp_path / "batch").predictions
    cached = get_cache().list_entries()
    alone = score_participant(load_model(model_file), list_exports(new_study)[:1], age=None, sex="F")
    assert get_cache().list_entries() == cached
    assert alone.probability == batch["probability"][0]
    assert [row.value for row in alone.subgroups] == ["female"]

    validation = gazefold.predict(model_file, new_study, tmp_path / "study")
    method_rows = validation.predictions.filter(method="auto")
    assert method_rows["participant", "probability"].equals(batch["participant", "probability"])
    assert "External validation" in validation.report.read_text(encoding="utf-8")


def test_training_recordings_are_excluded_from_validation(model_file, small_study, new_study, tmp_path):
    with pytest.raises(InputError, match="trained on this recording"):
        gazefold.predict(model_file, small_study, tmp_path / "own")

    mixed = shutil.copytree(new_study.parent, tmp_path / "mixed")
    old, replaced = list_exports(small_study)[0], list_exports(mixed / "study.toml")[1]
    lines = old.read_text(encoding="utf-8").replace(old.stem, replaced.stem).splitlines()
    replaced.write_text("\n".join([lines[0], *lines[40:]]), encoding="utf-8")
    results = gazefold.predict(model_file, mixed, tmp_path / "out")
    assert sum(results.figures["external"]["refused"].values()) == 1
    assert results.predictions.filter(pl.col("probability").is_null())["participant"].to_list() == [
        replaced.stem
    ]

    training_row = gazefold.predict(model_file, old, tmp_path / "tried").predictions.row(0, named=True)
    assert training_row["confidence"] is None
    assert "trained on" in training_row["note"]


@pytest.mark.parametrize(
    ("text", "age", "reason"),
    [
        (build_fixation_csv(50, count_per_stimulus=2), None, "too few fixations"),
        (build_fixation_csv(50, stimuli="xyz"), None, "stimuli are not the model's"),
        (build_fixation_csv(50, scale=4), None, "check screen and units"),
        (build_fixation_csv(50), 14, "age, 14, is outside"),
        ("picture,n,x\na,1,2", None, '"y"'),
        ("", None, "fix_new.csv"),
    ],
    ids=["few", "stimuli", "screen", "age", "column", "empty"],
)
def test_data_outside_applicability_domain_are_refused(table_model, tmp_path, text, age, reason):
    (tmp_path / "fix_new.csv").write_text(text)
    (row,) = gazefold.predict(
        table_model, tmp_path / "fix_new.csv", tmp_path / "out", age=age
    ).predictions.rows()
    assert row[1:3] == ("new", None)
    assert reason in row[-1]


def test_export_without_pupil_size_is_refused(model_file, new_study, tmp_path):
    rows = pl.read_csv(list_exports(new_study)[0], infer_schema=False)
    rows.drop("^Pupil.*$").write_csv(tmp_path / "new.csv")
    assert "pupil size" in score_participant(load_model(model_file), [tmp_path / "new.csv"]).refusals[0]


def test_invalid_file_affects_only_its_participant(table_model, tmp_path):
    files = {
        "fix_=1+1.csv": build_fixation_csv(60),
        "FIX_b.TSV": build_fixation_csv(61).replace(",", "\t"),
        "fix_c.csv": "\0\1",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    gazefold.predict(table_model, [tmp_path / name for name in [*files, "fix_gone.csv"]], tmp_path / "out")
    rows = pl.read_csv(tmp_path / "out" / "predictions.csv")
    scored = {
        participant_id: p is not None for participant_id, p in rows["participant", "probability"].rows()
    }
    assert scored == {"'=1+1": True, "b": True, "c": False, "gone": False}


def test_files_of_one_participant_are_merged_and_two_participants_are_refused(
    table_model, model_file, new_study, tmp_path
):
    for name, stimuli in {"first.csv": "ab", "second.csv": "c", "whole.csv": "abc"}.items():
        (tmp_path / name).write_text(build_fixation_csv(70, stimuli))
    model = load_model(table_model)
    parts = score_participant(model, [tmp_path / "first.csv", tmp_path / "second.csv"])
    assert parts.probability == score_participant(model, [tmp_path / "whole.csv"]).probability is not None
    assert (
        "2 participants" in score_participant(load_model(model_file), list_exports(new_study)[:2]).refusals[0]
    )


def test_portable_patterns_omit_ids_and_absolute_paths():
    patterns = ["/home/ann/lab/raw/*/{participant}.tsv", "C:\\data\\child 07\\kid_7.tsv"]
    study = make_study_portable(Study(gaze=[{"files": pattern} for pattern in patterns]), ["7"])
    assert [source.files for source in study.gaze] == ["raw/*/{participant}.tsv", "*/*"]


def test_page_names_are_valid_and_unique():
    names = build_page_names(["../x", "a b", "A_B", "con", ""]).values()
    assert len({name.casefold() for name in names}) == 5
    assert not any("/" in name or name in ("con.html", ".html") for name in names)


def test_model_trained_on_half_of_ems_generalizes_to_other_half(shared_data, tmp_path):
    sheet = pl.read_csv(shared_data / "ems" / "participants.csv", infer_schema=False)
    sheet.gather_every(2).write_csv(tmp_path / "participants.csv")
    text = (shared_data / "ems" / "study.toml").read_text(encoding="utf-8")
    directory = (shared_data / "ems" / "Fixations").resolve()
    (tmp_path / "study.toml").write_text(
        text.replace("Fixations/", f"{directory.as_posix()}/"), encoding="utf-8"
    )
    card = gazefold.train(tmp_path, "auto", tmp_path / "ems.gazefold")

    others = sheet.gather_every(2, offset=1)
    files = [path for path in directory.iterdir() if int(path.stem) in others["id"].cast(int)]
    foreign = shared_data / "cilia" / "gaze" / "Participant_1.csv"
    rows = gazefold.predict(tmp_path / "ems.gazefold", [*files, foreign], tmp_path / "out").predictions
    refused = rows.filter(pl.col("probability").is_null())
    assert refused.height == 1
    assert "stimuli are not the model's" in refused["note"][0]
    scored = rows.drop_nulls("probability").join(
        others, left_on=pl.col("participant").cast(int), right_on=pl.col("id").cast(int)
    )
    auc = compute_roc_auc(
        (scored["group"] == "patient").cast(int).to_numpy(), scored["probability"].to_numpy()
    )
    assert scored.height == 40
    assert card["metrics"]["roc_auc"]["low"] < auc < card["metrics"]["roc_auc"]["high"]


def test_participant_without_any_measure_is_listed_without_a_score(tmp_path):
    gazefold.train(write_measure_study(tmp_path, "binary"), "features", tmp_path / "model")
    (tmp_path / "new.csv").write_text("child,signal,noise\nA,0.5,0.1\nB,,\n")
    predictions = gazefold.predict(tmp_path / "model", tmp_path / "new.csv", tmp_path / "out").predictions
    assert predictions["probability"].is_null().to_list() == [False, True]
    assert "no value of any measure" in predictions["note"][1]
