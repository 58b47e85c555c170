import pytest
from builders import write_study
from PIL import Image

from gazefold import InputError, check, convert

SMI_HEADER = (
    ",RecordingTime [ms],Trial,Stimulus,Participant,Category Group,Category Right,Pupil Diameter Right [mm],"
    "Point of Regard Right X [px],Point of Regard Right Y [px],"
    "Point of Regard Left X [px],Point of Regard Left Y [px],AOI Name Right\n"
)
TABLE_SOURCE = '[[gaze]]\nfiles = "{participant}_{visit}.csv"\ncolumns = { time = "t", x = "x", y = "y" }'


def format_smi_rows(*gaze, participant_id="1", times=None):
    rows = zip(times or range(0, 20 * len(gaze), 20), gaze, strict=True)
    return "".join(
        f"0,{time},Trial001,a.jpg,{participant_id},Eye,Fixation,3.5,{eyes},White Space\n"
        for time, eyes in rows
    )


def get_exclusion_counts(summary):
    return {(row["unit"], row["reason"]): row["count"] for row in summary["exclusions"]}


def test_lost_gaze_is_null_before_eyes_are_merged(tmp_path):
    path = tmp_path / "raw.csv"
    path.write_text(
        SMI_HEADER + format_smi_rows("0,0,800,600", "0.0000,0.0000,0,0", "0,412,-,-", "10,20,30,40")
    )
    samples = convert(path).samples
    assert samples["x_px", "y_px"].rows() == [(800, 600), (None, None), (0, 412), (20, 30)]
    assert samples["pupil_mm"].to_list() == [None, None, 3.5, 3.5]
    assert samples["aoi"].null_count() == 4


def test_unidentified_rows_duplicates_and_ineligible_participants_are_counted(tmp_path):
    duplicated_rows = format_smi_rows("1,1,1,1", "2,2,2,2")
    files = {
        "gaze/a.csv": SMI_HEADER
        + duplicated_rows
        + format_smi_rows("5,5,5,5", participant_id="Unidentified(Neg)")
        + format_smi_rows("3,3,3,3", participant_id="02"),
        "gaze/B.CSV": SMI_HEADER
        + duplicated_rows
        + format_smi_rows("0,0,0,0", participant_id="3")
        + format_smi_rows("4,4,4,4", participant_id="99"),
    }
    sheet = "id,group\n1,ASD\n2,TD\n3,TD\n4,TD\n5,\n6,DD\n"
    summary = check(write_study(tmp_path, sheet, 'negative = "TD"', '[[gaze]]\nfiles = "gaze/*.csv"', files))
    assert [row["participant"] for row in summary["quality"]] == ["1", "2"]
    assert get_exclusion_counts(summary) == {
        ("row", "not a person (SMI's Unidentified)"): 1,
        ("trial", "a repeat of a recording already read"): 1,
        ("trial", "all its tracking was lost"): 1,
        ("participant", "no tracked gaze"): 1,
        ("participant", "no data"): 1,
        ("participant", "no label"): 1,
        ("participant", "in neither of the two classes"): 1,
        ("participant", "not in the participant sheet"): 1,
    }


@pytest.mark.parametrize(
    ("times", "trials"),
    [
        ([0, 20, 40, 0, 20, 40], [1, 1, 1, 2, 2, 2]),
        ([0, 40, 20, 60, 80, 100], [1] * 6),
        ([60, 80, 100, 0, 20, 40], [1] * 6),
        ([100, 80, 60, 40, 20, 0], [1] * 6),
    ],
)
def test_clock_reset_starts_trial_and_unordered_rows_are_sorted(tmp_path, times, trials):
    (tmp_path / "raw.csv").write_text(
        SMI_HEADER + format_smi_rows(*(f"{n},9,{n},9" for n in range(6)), times=times)
    )
    samples = convert(tmp_path / "raw.csv").samples
    assert samples["trial"].to_list() == trials
    assert samples.equals(samples.sort("trial", "time_ms"))


def test_visits_are_separate_and_only_visit_selects_one(tmp_path):
    files = {
        f"{participant_id}_{visit}.csv": f"t,x,y\n0,{visit},5\n"
        for participant_id in ("01", "2")
        for visit in (1, 2)
    }
    study = write_study(tmp_path, "id,group\n1,ASD\n2,TD", data=TABLE_SOURCE, files=files)
    assert convert(study).samples["participant", "visit", "x_px"].rows()[:2] == [("1", "1", 1), ("1", "2", 2)]
    study = write_study(tmp_path, "id,group\n1,ASD\n2,TD", "only_visit = 2", TABLE_SOURCE)
    assert get_exclusion_counts(check(study)) == {("trial", "another visit"): 2}


def test_configured_columns_units_and_lost_value_are_applied(tmp_path):
    data = (
        TABLE_SOURCE
        + '\nunits = { time = "s", position = "normalized" }\nlost = -1\nscreen = { size_px = [100, 50] }'
    )
    files = {"1_1.csv": "t;x;y\n0,5;0,25;0,5\n1,0;-1;-1\n"}
    samples = convert(write_study(tmp_path, "id,group\n1,ASD", data=data, files=files)).samples
    assert samples["time_ms", "x_px", "y_px"].rows() == [(500, 25, 25), (1000, None, None)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('[[gaze]]\nfiles = "none/*.csv"', "matches no file"),
        ('[[gaze]]\nfile = "x"', "gaze.1.files is missing.*gaze.1.file is not a known setting"),
        ('[[gaze]]\nfiles = "1_1.csv"', "not in a format"),
        (TABLE_SOURCE, '1_1.csv, row 3: x is "left"'),
        ('[[scanpath_images]]\nfiles = "{participant}_1.csv"', "not a readable image"),
        ("[evaluation]\nfolds = 1", "evaluation.folds is 1"),
    ],
)
def test_invalid_study_raises_error_that_names_the_cause(tmp_path, data, message):
    study = write_study(tmp_path, "id,group\n1,ASD", data=data, files={"1_1.csv": "t,x,y\n0,1,1\n1,left,1\n"})
    with pytest.raises(InputError, match=message):
        check(study)


def test_duplicate_image_is_excluded(tmp_path):
    for name in ("a_01.png", "b_01.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    study = write_study(
        tmp_path, "id,group\n1,ASD", data='[[scanpath_images]]\nfiles = "*_{participant}.png"'
    )
    assert get_exclusion_counts(check(study)) == {("file", "a copy of another image of the participant"): 1}


def test_convert_rejects_input_file_as_output_path(tmp_path):
    path = tmp_path / "raw.csv"
    path.write_text(SMI_HEADER + format_smi_rows("1,1,1,1"))
    with pytest.raises(InputError, match="not written by gazefold"):
        convert(path, samples=path)
