import numpy as np
import polars as pl
import pytest
from builders import write_study
from gaze_builders import COLUMNS, format_export, index_exclusions, make_samples, write_gaze_study
from PIL import Image

from gazefold import InputError, check, convert
from gazefold.config.study import read_study
from gazefold.methods._tabular.extraction import extract_participant_features
from gazefold.preprocessing.cohort import load_cohort
from gazefold.preprocessing.loading.study_data import load_study_data
from gazefold.preprocessing.pipeline import FittedPreprocessor

TWO_FIXATIONS = make_samples((500, 100, 100), (500, 400, 300), noise=1)
HALF_LOST = make_samples((500, 100, 100), (500, None, None), noise=1)
SCREEN = "[screen]\nsize_px = [800, 600]\nsize_cm = [40, 30]\ndistance_cm = 57.3\n"


def load_study_cohort(study):
    return load_cohort(read_study(study))


def test_stimuli_are_renamed_excluded_and_listed_by_group(tmp_path):
    a = format_export(
        **{
            "Calib 1.png": TWO_FIXATIONS,
            "_": TWO_FIXATIONS,
            "Face_v2.JPG": TWO_FIXATIONS,
            "toy.jpg": TWO_FIXATIONS,
        }
    )
    settings = '[stimuli]\nexclude = "calib*"\nrename = { "face_v*" = "face" }'
    study = write_gaze_study(tmp_path, settings, a=a, b=format_export(**{"face_v1.jpg": TWO_FIXATIONS}))
    summary = check(study)
    assert summary["stimuli"] == [
        {"stimulus": "face", "by_group": {"ASD": 1, "TD": 1}},
        {"stimulus": "toy.jpg", "by_group": {"ASD": 1}},
    ]
    assert index_exclusions(summary) == {
        ("trial", "its stimulus is excluded in the study file"): {"ASD": 1},
        ("trial", "it has no stimulus"): {"ASD": 1},
    }
    converted = convert(study)
    assert converted.samples.height == 500 and converted.fixations.height == 10
    assert converted.trials["left_out"].is_null().to_list() == [False, False, True, True, True]


def test_include_selects_only_matching_stimuli(tmp_path):
    study = write_gaze_study(
        tmp_path,
        '[stimuli]\ninclude = "TOY"',
        a=format_export(**{"toy.jpg": TWO_FIXATIONS, "toys": TWO_FIXATIONS}),
        b=format_export(face=TWO_FIXATIONS),
    )
    cohort = load_study_cohort(study)
    assert cohort.participant_ids == ["a"] and set(cohort.recordings.fixations["stimulus"]) == {"toy.jpg"}
    assert ("participant", "all their data are left out") in index_exclusions(check(study))


def test_stimulus_filters_apply_to_images(tmp_path):
    for shade, name in enumerate(("1_calibration.png", "1_face1.png")):
        Image.new("RGB", (8, 8), (shade, 0, 0)).save(tmp_path / name)
    data = '[[scanpath_images]]\nfiles = "{participant}_{stimulus}.png"\n'
    data += '[stimuli]\nexclude = "cal*"\nrename = { face1 = "face" }'
    assert load_study_cohort(write_study(tmp_path, "id,group\n1,ASD", data=data)).recordings.images[
        "stimulus"
    ].to_list() == ["face"]


def test_aliases_map_ids_and_listed_participants_are_excluded(tmp_path):
    files = {
        f"g/{participant_id}.csv": format_export(face=make_samples((300, x, 9)))
        for x, participant_id in enumerate(("p1O", "P2", "P3"))
    }
    data = f'[[gaze]]\nfiles = "g/{{participant}}.csv"\n{COLUMNS}\n'
    data += '[exclude]\nparticipants = { p3 = "fell asleep" }'
    study = write_study(tmp_path, "id,group\nP10,ASD\nP2,TD\nP3,TD", 'aliases = { P1O = "p10" }', data, files)
    summary = check(study)
    assert {row["participant"] for row in summary["quality"]} == {"P10", "P2"}
    assert index_exclusions(summary) == {("participant", "fell asleep"): {"TD": 1}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('[stimuli]\ninclude = "fase"', 'no stimulus matches "fase".*Did you mean "face"'),
        ('[exclude]\nparticipants = { z = "ill" }', 'names "z", who is in neither'),
        ('[trials]\nstart = "go"', "matches no message or event"),
        ("[trials]\nwindow_ms = [500, 100]", "must end after it starts"),
        ("[exclude]\nmax_precision_rms_deg = 1", r"needs \[screen\] size_px, size_cm"),
        ("[exclude]\nmax_lost_share = 50", "max_lost_share is 50"),
        ('[detection]\nmethod = "vendor"', "no export marks fixations"),
    ],
)
def test_invalid_setting_raises_error_that_names_it(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        check(write_gaze_study(tmp_path, settings, a=format_export(face=TWO_FIXATIONS)))


def test_quality_is_measured_per_trial(tmp_path):
    trials = {
        "noisy": make_samples((20_000, 100, 100), (20_000, 700, 500), rate_hz=120, noise=10),
        "nulls": HALF_LOST,
        "no_rows": make_samples((250, 100, 100), (500,), (250, 400, 100)),
        "off": make_samples((750, 0, 412), (250, 801, 100)),
        "lost": make_samples((500, None, None)),
        "single": make_samples((10, 5, 5)),
    }
    summary = check(write_gaze_study(tmp_path, SCREEN, a=format_export(**trials)))
    quality = pl.DataFrame(summary["trials"])
    assert quality["rate_hz"].to_list() == pytest.approx([120, 100, 100, 100, 100, None])
    assert quality["lost_share"].to_list() == pytest.approx([0, 0.5, 0.5, 0, 1, 0])
    assert quality["off_screen_share"].to_list() == [0, 0, 0, 0.25, None, 0]
    # Noise of 10 px per axis gives an RMS distance of 20 px between adjacent samples, which is 1°.
    assert quality["precision_rms_deg"].fill_null(-1).to_list() == pytest.approx(
        [1, 0.1, 0, 0, -1, -1], rel=0.15
    )
    assert index_exclusions(summary) == {("trial", "all its tracking was lost"): {"ASD": 1}}


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("", {}),
        ("max_lost_share = 0.2", {("participant", "over 20% of tracking lost"): {"ASD": 1}}),
        ("max_lost_share = 0.25", {}),
        ("trial_max_lost_share = 0.4", {("trial", "over 40% of tracking lost"): {"ASD": 1}}),
        (
            "trial_min_tracked_s = 0.6\nmin_trials = 2",
            {("participant", "fewer than 2 usable trials"): {"ASD": 1}},
        ),
        ("max_precision_rms_deg = 0.5", {("participant", "noise over 0.5° RMS"): {"TD": 1}}),
        ("trial_max_off_screen_share = 0.5", {("trial", "over 50% of gaze off the screen"): {"TD": 1}}),
    ],
)
def test_quality_limit_exclusions_are_counted_by_group(tmp_path, limit, expected):
    noisy = format_export(
        one=make_samples((1000, 400, 300), noise=20), two=make_samples((1000, -200, 300), noise=20)
    )
    study = write_gaze_study(
        tmp_path, f"{SCREEN}[exclude]\n{limit}", a=format_export(one=TWO_FIXATIONS, two=HALF_LOST), b=noisy
    )
    assert index_exclusions(check(study)) == expected
    assert bool(convert(study).trials["left_out"].count()) == bool(expected)


def format_asc(*blocks):
    """Format an ASC file with one 4 s block at 100 Hz per argument, which maps times in ms to messages."""
    lines = ["** CONVERTED FROM a.edf using edfapi 4.2"]
    for number, messages in enumerate(blocks):
        start = 10_000 * (number + 1)
        lines += [f"START\t{start} \tRIGHT\tSAMPLES", "SAMPLES\tGAZE\tRIGHT\tRATE\t100.00\tTRACKING\tCR"]
        for time in range(0, 4000, 10):
            lines += [f"MSG\t{start + time} {messages[time]}"] if time in messages else []
            lines.append(f"{start + time}\t{100 + 100 * (time // 500)}.0\t{50 + number}.0\t900.0\t...")
        lines.append(f"END\t{start + 4000} \tSAMPLES")
    return "\n".join(lines) + "\n"


TWO_STIMULUS_MESSAGES = {500: "Show cat (1).png", 1500: "blank", 2000: "show dog.png", 3500: "blank 2"}
CAT, DOG = "cat (1).png", "dog.png"


@pytest.mark.parametrize(
    ("blocks", "settings", "expected"),
    [
        (
            [TWO_STIMULUS_MESSAGES],
            'start = "show {stimulus}"\nend = "blank*"',
            [(CAT, 500, 1490), (DOG, 2000, 3490)],
        ),
        ([TWO_STIMULUS_MESSAGES], 'start = "show {stimulus}"', [(CAT, 500, 1990), (DOG, 2000, 3990)]),
        ([TWO_STIMULUS_MESSAGES], 'end = "blank"', [(None, 0, 1490)]),
        ([TWO_STIMULUS_MESSAGES], "window_ms = [1000, 9000]", [(None, 1000, 3990)]),
        (
            [TWO_STIMULUS_MESSAGES],
            'start = "show {stimulus}"\nend = "blank*"\n'
            "window_ms = [200, 5000]\nwindows_ms = { dog = [0, 300] }",
            [(CAT, 700, 1490), (DOG, 2000, 2290)],
        ),
        (
            [{100: "pic a", 200: "go", 900: "pic b", 1000: "go"}],
            'start = "go"\nstimulus = "pic {stimulus}"',
            [("a", 200, 990), ("b", 1000, 3990)],
        ),
        (
            [{100: "go", 200: "pic a", 900: "go", 1000: "pic b"}],
            'start = "go"\nstimulus = "pic {stimulus}"',
            [("a", 100, 890), ("b", 900, 3990)],
        ),
        (
            [{3000: "go"}, {1000: "stop"}, {}],
            'start = "go"\nend = "stop"',
            [(None, 3000, 10_990)],
        ),
    ],
)
def test_trials_are_segmented_by_messages_and_windows(tmp_path, blocks, settings, expected):
    data = f'[[gaze]]\nfiles = "{{participant}}.asc"\n[trials]\n{settings}'
    study = write_study(tmp_path, "id,group\n1,ASD", data=data, files={"1.asc": format_asc(*blocks)})
    cohort, time = load_study_cohort(study), pl.col("time_ms") - 10_000
    samples = cohort.recordings.samples
    extents = samples.group_by("trial", "stimulus", maintain_order=True).agg(time.min(), last=time.max())
    assert extents.rows() == [(number, *trial) for number, trial in enumerate(expected, start=1)]
    assert samples.height + sum(e.count for e in cohort.exclusions if e.unit == "row") == 400 * len(blocks)
    converted = convert(study).samples
    assert converted.height == 400 * len(blocks)
    if "in_window" in converted:
        converted = converted.filter("in_window").drop("in_window")
    assert converted.head(samples.height).equals(samples)


FIXATION_CSV = "start,length,x,y\n0,400,100,100\n450,400,300,100\n900,300,500,100\n"
FIXATION_SOURCE = '[[fixations]]\nfiles = "lists/{participant}.csv"\n'
FIXATION_SOURCE += 'columns = { start = "start", duration = "length", x = "x", y = "y" }\n'


def test_window_clips_exported_fixations(tmp_path):
    study = write_study(
        tmp_path,
        "id,group\n1,ASD",
        data=f"{FIXATION_SOURCE}[trials]\nwindow_ms = [600, 1000]",
        files={"lists/1.csv": FIXATION_CSV},
    )
    fixations = load_study_cohort(study).recordings.fixations
    assert fixations["start_ms", "duration_ms", "after_saccade"].rows() == [
        (600, 250, False),
        (900, 100, True),
    ]


def test_cohort_requires_one_fixation_source(tmp_path):
    def write_mixed_study(settings):
        write_gaze_study(
            tmp_path,
            FIXATION_SOURCE + settings,
            {"lists/b.csv": FIXATION_CSV},
            a=format_export(face=TWO_FIXATIONS),
        )
        (tmp_path / "sheet.csv").write_text("id,group\na,ASD\nb,TD")
        return tmp_path

    with pytest.raises(
        InputError, match=r"b\.csv has only the tracker's fixations, and .*a\.csv only samples"
    ):
        check(write_mixed_study(""))
    assert convert(write_mixed_study("")).fixations["participant"].to_list() == ["a"] * 2 + ["b"] * 3
    assert load_study_cohort(write_mixed_study('[detection]\nmethod = "adaptive"')).participant_ids == ["a"]
    assert load_study_cohort(write_mixed_study('[detection]\nmethod = "vendor"')).participant_ids == ["b"]


def test_vendor_fixations_are_used_if_any_participant_lacks_samples(tmp_path):
    header = "RecordingTime [ms],Category Right,Point of Regard Right X [px],Point of Regard Right Y [px]\n"
    raw = header + "".join(f"{20 * n},{'Saccade' if n == 5 else 'Fixation'},100,100\n" for n in range(20))
    data = f'{FIXATION_SOURCE}[[gaze]]\nfiles = "raw/{{participant}}.csv"'
    cohort = load_study_cohort(
        write_study(
            tmp_path,
            "id,group\na,ASD\nb,TD",
            data=data,
            files={"raw/a.csv": raw, "lists/b.csv": FIXATION_CSV},
        )
    )
    assert cohort.recordings.fixations["duration_ms"].to_list() == [100, 280, 400, 400, 300]
    assert "Fixations are those marked by the tracker's software." in cohort.notes


def write_two_tracker_study(directory, geometry):
    fixations = [(400, -5, 0), (300, 5, 0), (600, 0, 4)] * 3
    files, data = {}, ""
    for participant_id, rate_hz, px_per_deg in (("a", 300, 40), ("b", 60, 20)):
        files[f"{participant_id}/{participant_id}.csv"] = format_export(
            face=make_samples(
                *((ms, px_per_deg * (x + 20), px_per_deg * (y + 15)) for ms, x, y in fixations),
                rate_hz=rate_hz,
            )
        )
        screen = f"size_px = [{40 * px_per_deg}, {30 * px_per_deg}]{geometry}"
        data += (
            f'[[gaze]]\nfiles = "{participant_id}/{{participant}}.csv"\n{COLUMNS}\nscreen = {{ {screen} }}\n'
        )
    return write_study(directory, "id,group\na,ASD\nb,TD", data=data, files=files)


def test_features_are_invariant_to_tracker_rate_and_screen(tmp_path):
    cohort = load_study_cohort(write_two_tracker_study(tmp_path, ", size_cm = [40, 30], distance_cm = 57.3"))
    a, b = map(extract_participant_features, cohort.recordings.split_by_participant().values())
    assert cohort.resolved_study.detection.rate_hz == 60 and b"saccade_amplitude_median_deg" in bytes(
        a["keys"]
    )
    assert np.array_equal(a["keys"], b["keys"]) and a["values"] == pytest.approx(b["values"], abs=1e-6)
    single_source_study = cohort.resolved_study.model_copy(update={"gaze": cohort.resolved_study.gaze[:1]})
    assert (
        FittedPreprocessor(single_source_study)
        .transform(load_study_data(single_source_study))
        .recordings.fixations.equals(cohort.recordings.select_participants(["a"]).fixations)
    )


def test_two_screens_without_geometry_raise_error(tmp_path):
    with pytest.raises(InputError, match=r"1600×1200 px.*800×600 px.*size_cm"):
        check(write_two_tracker_study(tmp_path, ""))


@pytest.mark.parametrize(
    "settings",
    [
        '[stimuli]\nexclude = "*"',
        "[exclude]\nmin_trials = 9",
        "[exclude]\ntrial_min_tracked_s = 9",
        "[trials]\nwindow_ms = [8000, 9000]",
        '[exclude]\nparticipants = { a = "ill", b = "ill" }',
    ],
)
def test_check_succeeds_when_all_participants_are_excluded(tmp_path, settings):
    study = write_gaze_study(
        tmp_path, settings, a=format_export(face=TWO_FIXATIONS), b=format_export(face=HALF_LOST)
    )
    summary = check(study, tmp_path / "out")
    assert summary["participants"] == 0
    assert sum(row["count"] for row in summary["exclusions"] if row["unit"] == "participant") == 2
    assert convert(study).trials["left_out"].null_count() == 0


def test_check_command_lists_stimuli_participants_and_trials(tmp_path, command):
    study = write_gaze_study(
        tmp_path, a=format_export(face=TWO_FIXATIONS, toy=HALF_LOST), b=format_export(face=TWO_FIXATIONS)
    )
    lines = [
        line.split()
        for line in command("check", study, "--participant", "A", cwd=tmp_path).stdout.splitlines()
    ]
    assert ["toy", "1", "0"] in lines
    assert ["a", "ASD", "2", "2", "100", "25%"] in [line[:6] for line in lines]
    assert ["a", "2", "toy", "1", "100", "50%"] in [line[:6] for line in lines]
    assert pl.read_csv(tmp_path / "results" / "check-trials.csv")["lost_share"].to_list() == [0, 0.5, 0]
