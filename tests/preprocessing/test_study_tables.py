import polars as pl
import pytest
from builders import write_study
from gaze_builders import format_export, make_samples, write_gaze_study

from gazefold import InputError, check, convert, load_cohort, read_study

MEASURES = '[[measures]]\nfiles = "scores.csv"\ncolumns = { participant = "child", visit = "wave" }'
SAMPLES = '[[gaze]]\nfiles = "g.csv"\n'
SAMPLES += 'columns = { participant = "id", stimulus = "item", time = "t", x = "x", y = "y" }\n'


def write_files(directory, study, **tables):
    for name, text in tables.items():
        (directory / f"{name}.csv").write_text(text)
    (directory / "study.toml").write_text(study)
    return directory / "study.toml"


def load_unlabelled(path):
    return load_cohort(read_study(path), labelled=False)


def write_scores(directory, scores):
    return write_study(
        directory, "id,group\n01,ASD\n02,TD\n03,TD", data=MEASURES, files={"scores.csv": scores}
    )


def test_measures_are_the_numeric_columns_other_than_the_label(tmp_path):
    cohort = load_unlabelled(
        write_scores(tmp_path, "child;wave;group;score;note\n2;1;0;1,5;ok\n1;2;1;2,5;\n1;1;1;3;ok\n3;1;0;NA;")
    )
    assert cohort.recordings.measures.rows() == [("01", "1", 3), ("01", "2", 2.5), ("02", "1", 1.5)]
    assert cohort.participant_ids == ["01", "02"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,1,5\n1,1,6", 'row 3: participant "01" has score 6, but 5 in row 2'),
        ("1,1,5\n2,1,4\n3,1,5o", 'row 4: score is "5o"'),
    ],
)
def test_invalid_measure_error_names_the_row(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        check(write_scores(tmp_path, "child,wave,score\n" + rows))


@pytest.mark.parametrize(
    ("target", "column", "expected"),
    [
        ('outcome = "aq"', "outcome", [12, 7, 30]),
        ('label = "dx"\nclasses = ["td", "asd", "dd"]', "label", [1, 0, 2]),
    ],
)
def test_outcome_and_classes_define_the_target(tmp_path, target, column, expected):
    study = f'[participants]\nfile = "s.csv"\nid = "id"\n{target}\n[[measures]]\nfiles = "s.csv"'
    path = write_files(tmp_path, study, s="id,dx,aq,score\n1,ASD,12,1\n2,TD,7,2\n3,DD,30,3\n4,other,,4")
    cohort = load_cohort(read_study(path))
    assert cohort.participants[column].to_list() == expected
    assert ("aq" in cohort.recordings.measures) == (column != "outcome")


@pytest.mark.parametrize(
    ("rows", "visits", "age"),
    [
        ("1,pre,,3\n1,post,,4", ("pre", "post"), 3),
        ("1,home,2024-05-01,4\n1,lab,2023-05-01,3", ("lab", "home"), 3),
    ],
)
def test_visits_are_ordered_by_date_and_else_by_the_sheet(tmp_path, rows, visits, age):
    study = '[participants]\nfile = "s.csv"\nid = "id"\nvisit = "visit"\ndate = "date"\n'
    study += 'age = "age"\n[[measures]]\nfiles = "m.csv"'
    cohort = load_unlabelled(write_files(tmp_path, study, s="id,visit,date,age\n" + rows, m="id,score\n1,2"))
    assert (cohort.visits, cohort.participants["age"][0]) == (visits, age)


def test_trials_keep_their_numbers_rows_and_variables_with_a_window(tmp_path):
    trials = [("a", "left", 100), ("short", "left", 20), ("b", "right", 100)]
    rows = "".join(
        f"1,{item},{side},{5000 * n + 10 * t},{100 + n},50\n"
        for n, (item, side, count) in enumerate(trials)
        for t in range(count)
    )
    path = write_files(
        tmp_path,
        SAMPLES + 'variables = ["side"]\n[trials]\nwindow_ms = [300, 800]',
        g="id,item,side,t,x,y\n" + rows,
    )

    def count_rows(table):
        return table.group_by("trial", "stimulus", "side", maintain_order=True).len().rows()

    recordings = load_unlabelled(path).recordings
    assert count_rows(recordings.samples) == [(1, "a", "left", 50), (3, "b", "right", 50)]
    assert count_rows(recordings.pre_window_samples) == [(1, "a", "left", 30), (3, "b", "right", 30)]
    converted = convert(path)
    assert count_rows(converted.samples) == [(number, *trial) for number, trial in enumerate(trials, start=1)]
    assert converted.trials["left_out"].is_null().to_list() == [True, False, True]
    assert converted.fixations.filter("in_window").drop("in_window").equals(recordings.fixations)


def test_fixation_report_is_converted_although_it_has_no_samples(tmp_path):
    study = '[[fixations]]\nfiles = "f.csv"\ncolumns = { duration = "d", x = "x", y = "y" }'
    path = write_files(tmp_path, study, f="d,x,y\n200,5,6\n300,7,8")
    result = convert(path, samples=tmp_path / "s.parquet", fixations=tmp_path / "f.parquet")
    assert pl.read_parquet(tmp_path / "f.parquet").height == 2
    assert "has no samples" in result.notes[-1] and not (tmp_path / "s.parquet").exists()


def test_copies_of_a_video_are_one_stimulus(tmp_path):
    rows = "".join(
        f"{n},{item},{10 * t},{100 + n},50\n"
        for n, item in enumerate(("Cat.avi", "Cat.avi", "cat.wmv"))
        for t in range(20)
    )
    result = check(
        write_files(tmp_path, SAMPLES + '[stimuli]\ninclude = "cat.wmv"', g="id,item,t,x,y\n" + rows)
    )
    assert result["stimuli"] == [{"stimulus": "Cat.avi", "by_group": {"no group": 3}}]
    assert any('"cat.wmv" was read as "Cat.avi"' in note for note in result["notes"])


def test_placement_differs_by_source(tmp_path):
    source = '[[gaze]]\nfiles = "{}.csv"\ncolumns = {{ time = "t", x = "x", y = "y" }}\nplacement = {}\n'
    study = source.format("a", "[0, 0, 100, 100]") + source.format("b", '"centred"')
    study += (
        '[screen]\nsize_px = [500, 500]\n[stimuli]\nsize_px = [100, 100]\n[[aois]]\npixels = "stimulus"\n'
    )
    study += 'regions = [{ aoi = "face", points = [[0, 0], [100, 100]] }]'
    gaze = "t,x,y\n0,50,50\n10,250,250\n"
    samples = convert(write_files(tmp_path, study, a=gaze, b=gaze)).samples
    assert samples["aoi"].to_list() == ["face", None, None, "face"]


def test_webcam_gaze_has_no_fixations_and_is_not_pooled(tmp_path):
    source = '[[gaze]]\nfiles = "{}.csv"\ncolumns = {{ time = "t", x = "x", y = "y" }}\ndevice = "{}"\n'
    gaze = "t,x,y\n" + "".join(f"{30 * t},50,50\n" for t in range(20))
    recordings = load_unlabelled(
        write_files(tmp_path, source.format("a", "webcam"), a=gaze, b=gaze)
    ).recordings
    assert (recordings.samples.height, recordings.fixations) == (20, None)
    with pytest.raises(InputError, match=r"has gaze on a screen, and .* has head-mounted gaze"):
        check(write_files(tmp_path, source.format("a", "screen") + source.format("b", "head-mounted")))


@pytest.mark.parametrize(
    ("kind", "format_row", "message"),
    [
        ("gaze", lambda n: f"{20 * n},{9 * n - 180},{5 * n - 100}", 'origin = "center"'),
        ("gaze", lambda n: f"{20 * n},{2000 + n},900", "0% of tracked gaze is on or near"),
        ("gaze", lambda n: f"{20 * n},0.{n + 10},0.5", "normalized"),
        ("gaze", lambda n: f"{900 * n},400,300", "Hz|unit"),
        ("fixations", lambda n: f"{300 * n},400,300,5000", "row 2: fixations overlap"),
        ("fixations", lambda n: f"{300 * n},400,300,0.25", "median fixation lasts 0.25 ms"),
    ],
)
def test_implausible_read_is_refused_with_its_cause(tmp_path, kind, format_row, message):
    roles = 'time = "t"' if kind == "gaze" else 'start = "t", duration = "d"'
    study = f'[screen]\nsize_px = [800, 600]\n[[{kind}]]\nfiles = "g.csv"\nunits = {{ time = "ms" }}\n'
    study += f'columns = {{ {roles}, x = "x", y = "y" }}'
    header = "t,x,y\n" if kind == "gaze" else "t,x,y,d\n"
    with pytest.raises(InputError, match=message):
        check(write_files(tmp_path, study, g=header + "\n".join(map(format_row, range(40))) + "\n"))


def test_check_reports_duplicates_and_the_participants_of_excluded_trials(tmp_path):
    export = format_export(
        a=make_samples((2000, 100, 100), (2000, 400, 300), noise=3), b=make_samples((500, None, None))
    )
    result = check(write_gaze_study(tmp_path, p1=export, p2=export))
    assert [pair["participant_ids"] for pair in result["duplicates"]] == [["p1", "p2"]]
    assert [row["participants"] for row in result["exclusions"] if row["unit"] == "trial"] == [["p1", "p2"]]


@pytest.mark.parametrize(
    ("name", "participant_count", "trial_count"), [("word-recognition", 27, 122), ("geopref", 1041 + 441, 0)]
)
def test_shared_study_has_the_published_counts(shared_data, name, participant_count, trial_count):
    result = check(shared_data / name)
    assert (result["participants"], len(result["trials"])) == (participant_count, trial_count)


def test_aoi_measures_of_a_table_without_coordinates_use_tracked_samples(tmp_path):
    hits = [("face", 1)] * 10 + [("", 0)] * 5 + [("toy", 1)] * 20 + [("", 1)] * 10
    rows = "".join(f"{10 * index},{aoi},{tracked}\n" for index, (aoi, tracked) in enumerate(hits))
    study = '[[gaze]]\nfiles = "g.csv"\ncolumns = { time = "t", aoi = "aoi", valid = "ok" }\nvalid = [1]'
    convert(write_files(tmp_path, study, g="t,aoi,ok\n" + rows), aois=tmp_path / "aois.parquet")
    metrics = pl.read_parquet(tmp_path / "aois.parquet")["aoi", "dwell_ms", "dwell_share", "first_look_ms"]
    assert metrics.rows() == [("face", 100, 0.25, 0), ("toy", 200, 0.5, 150)]
