import numpy as np
import polars as pl
import pytest
from builders import write_study
from gaze_builders import format_export, make_samples, write_gaze_study
from PIL import Image

from gazefold import InputError, check, convert
from gazefold.config.study import Study, read_study
from gazefold.features.plot_data import compute_heatmap, iter_gaze_traces, select_first_scanpaths
from gazefold.features.table import FeatureTable
from gazefold.io.aois import read_aois
from gazefold.methods._tabular.extraction import extract_participant_features
from gazefold.preprocessing.cohort import load_cohort
from gazefold.preprocessing.loading.study_data import load_study_data
from gazefold.preprocessing.pipeline import FittedPreprocessor

AOIS = '[[aois]]\nfile = "aois.csv"\n'
FACE = (
    "stimulus,aoi,shape,left,top,right,bottom,points\n"
    "face,head,ellipse,100,100,500,500,\n"
    "face,left eye,rectangle,200,200,280,260,\n"
    "face,right eye,Rect,320,200,400,260,\n"
    "face,toy,polygon,,,,,600 100; 800 100; 600 300\n"
)
LEFT, RIGHT, CHIN, TOY, OUTSIDE = (240, 230), (360, 230), (300, 450), (640, 140), (790, 290)


def extract_named_features(recordings):
    return (
        FeatureTable.from_arrays({"a": extract_participant_features(recordings)})
        .to_frame()
        .row(0, named=True)
    )


def make_fixating_samples(*positions):
    return make_samples(*((300, *position) for position in positions))


def assign_fixation_aois(directory, positions, table=FACE, settings=""):
    study = write_gaze_study(
        directory,
        AOIS + settings,
        {"aois.csv": table},
        a=format_export(**{"Face.png": make_fixating_samples(*positions)}),
    )
    return convert(study).fixations["aoi"].to_list()


def test_shape_hit_testing_and_overlap_rule(tmp_path):
    positions = [LEFT, CHIN, (110, 110), TOY, OUTSIDE, (400, 260)]
    assert assign_fixation_aois(tmp_path, positions) == ["left eye", "head", None, "toy", None, "right eye"]
    first = assign_fixation_aois(tmp_path, positions, settings='[aoi_rules]\noverlap = "first"')
    assert first == ["head", "head", None, "toy", None, "head"]


def test_dynamic_aois(tmp_path):
    table = "aoi,left,top,width,height,start_ms,end_ms\nball,0,0,200,200,0,\nBall,300,0,200,200,600,1200\n"
    first_position, second_position = (100, 100), (400, 100)
    assert assign_fixation_aois(
        tmp_path, [first_position, second_position, first_position, second_position, (450, 150)], table
    ) == [
        "ball",
        None,
        None,
        "ball",
        None,
    ]


@pytest.mark.parametrize(
    ("placement", "corner"),
    [
        ('"centred"', (300, 250)),
        ('"fit"', (0, 100)),
        ('"stretch"', (0, 0)),
        ("[500, 400, 200, 100]", (500, 400)),
    ],
)
def test_aois_in_stimulus_coordinates(tmp_path, placement, corner):
    Image.new("RGB", (200, 100)).save(tmp_path / "face.png")
    settings = 'pixels = "stimulus"\n[screen]\nsize_px = [800, 600]\n'
    settings += f'[stimuli]\npictures = "*.png"\nplacement = {placement}'
    positions = [
        (corner[0] + 5, corner[1] + 5),
        (corner[0] + 90, corner[1] + 90),
        (corner[0] - 5, corner[1] - 6),  # equal negative coordinates would be a code for lost tracking
    ]
    table = "stimulus,aoi,x1,y1,x2,y2\nface,corner,0,0,10,10"
    assert assign_fixation_aois(tmp_path, positions, table, settings) == ["corner", None, None]
    with pytest.raises(InputError, match=r"200×100 px and the screen 800×600.*placement"):
        assign_fixation_aois(tmp_path, positions, table, settings.rpartition("\n")[0])


def test_measures_by_trial_aoi_and_group(tmp_path):
    samples = make_samples(
        *((300, *position) for position in (OUTSIDE, LEFT, RIGHT, CHIN, LEFT)),
        (300, None, None),
        (300, *CHIN),
    )
    settings = (
        AOIS + '[aoi_rules]\ngroups = { eyes = "* eye" }\n[detection]\nmethod = "idt"\ndispersion_px = 10'
    )
    study = write_gaze_study(tmp_path, settings, {"aois.csv": FACE}, a=format_export(face=samples))
    convert(study, aois=tmp_path / "out.csv")
    table = pl.read_csv(tmp_path / "out.csv")
    columns = (
        "level",
        "aoi",
        "dwell_ms",
        "first_look_ms",
        "looked_at_first",
        "revisits",
        "transitions_in",
        "transitions_out",
    )
    assert table.select(columns).rows() == [
        ("aoi", "head", 600, 900, False, 1, 1, 1),
        ("aoi", "left eye", 600, 300, True, 1, 1, 1),
        ("aoi", "right eye", 300, 600, False, 0, 1, 1),
        ("aoi", "toy", 0, None, False, 0, 0, 0),
        ("group", "eyes", 900, 300, True, 1, 1, 1),
        ("group", "head", 600, 900, False, 1, 1, 1),
        ("group", "toy", 0, None, False, 0, 0, 0),
    ]
    features = extract_named_features(convert(study))
    expected = {
        "dwell_share, eyes": 0.5,
        "dwell_share, toy": 0,
        "dwell_share @ face, eyes": 0.5,
        "dwell_share_outside_aois": 1 / 6,
        "first_look_share, eyes": 1,
        "time_to_first_look_ms, head": 900,
        "transition_share, eyes to head": 1 / 4,
        "aoi_revisit_share": 1,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected)


def test_unfixated_vendor_aoi_is_zero_and_export_without_aois_is_missing(tmp_path):
    hits = {"a": ("eyes", "mouth"), "b": ("mouth", "mouth"), "c": ("", "")}
    files = {
        f"f/{participant_id}.csv": f"s,d,x,y,aoi\nface,100,1,1,{one}\nface,300,9,9,{two}\n"
        for participant_id, (one, two) in hits.items()
    }
    data = '[[fixations]]\nfiles = "f/{participant}.csv"\n'
    data += 'columns = { stimulus = "s", duration = "d", x = "x", y = "y", aoi = "aoi" }'
    cohort = load_cohort(
        read_study(write_study(tmp_path, "id,group\na,ASD\nb,TD\nc,TD", data=data, files=files))
    )
    features = [
        extract_named_features(recordings) for recordings in cohort.recordings.split_by_participant().values()
    ]
    assert [values.get("dwell_share, eyes") for values in features] == [0.25, 0, None]


def test_resolved_study_does_not_require_aoi_file(tmp_path):
    study = write_gaze_study(
        tmp_path, AOIS, {"aois.csv": FACE}, a=format_export(face=make_fixating_samples(LEFT, TOY))
    )
    stored = Study.model_validate_json(load_cohort(read_study(study)).resolved_study.model_dump_json())
    (tmp_path / "aois.csv").unlink()
    assert FittedPreprocessor(stored).transform(load_study_data(read_study(study))).recordings.fixations[
        "aoi"
    ].to_list() == [
        "left eye",
        "toy",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "AOI Name,Left [px],Top [px],Width,Height,Points\n"
        'a,10.5,20,20,10,\nb,,,,,"(0, 0), (9.5, 0), (0, 9)"\n',
        "\ufeffOur AOIs\r\n\r\nname;centre x;centre y;w;h;vertices\r\n"
        'a;20,5;25;20;10;\r\n;;;;;\r\nb;;;;;"0 0; 9,5 0; 0 9"\r\n',
        "aoi\tx1\ty1\tx2\ty2\tpoints\na\t10.5\t20\t30.5\t30\t\nb\t\t\t\t\t0,0 9.5,0 0,9\n".encode("utf-16"),
    ],
)
def test_aoi_file_dialects_parse_identically(tmp_path, text):
    (tmp_path / "aois.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert [(r.aoi, r.shape, r.points) for r in read_aois(tmp_path / "aois.csv")[0]] == [
        ("a", "rectangle", [(10.5, 20), (30.5, 30)]),
        ("b", "polygon", [(0, 0), (9.5, 0), (0, 9)]),
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("aoi,x,y,width,height\na,1,1,5,5", "row 2: x and y could be a corner or the centre"),
        ("aoi,left,top,right,bottom\na,1,1,5,5\nb,1,1,1,5", "row 3: this rectangle has no width"),
        ("aoi,left,top,right,bottom\na,1,1,,5", "row 2: this rectangle needs left, top, right"),
        ("aoi,left,top,right,bottom\n,1,1,5,5", "row 2: aoi is missing"),
        ("aoi,shape,points\na,star,1 1; 2 2; 3 1", 'the shape is "star"'),
        ("aoi,points\na,1 1; 2 2; 3", "write pairs"),
        ("aoi,left,top,right,bottom,start_s\na,1,1,5,5,2", "Give times in ms"),
        ("stimulus,aoi,left,top,right,bottom\nface,a,1,1,5,5\n,b,1,1,5,5", "row 3: the stimulus is blank"),
        (
            "stimulus,aoi,left,top,right,bottom\ncat,a,1,1,5,5",
            'AOIs are on "cat", but the data\'s stimuli are "Face.png"',
        ),
        ("aoi,left,top,right,bottom\na,0.1,0.1,0.5,0.5", "between 0 and 1, but gaze is in px"),
        ("a,b\n1,2", "not a table of AOIs"),
    ],
)
def test_invalid_aoi_file_error_names_the_cause(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        assign_fixation_aois(tmp_path, [LEFT], table)


def test_check_plots_stimulus_image_and_breaks_lines_at_gaps(tmp_path):
    Image.new("RGB", (800, 600), "teal").save(tmp_path / "face.png")
    samples_with_gap = make_samples((300, *LEFT), (500,), (300, *TOY), (300, *CHIN))
    settings = (
        AOIS + '[screen]\nsize_px = [800, 600]\n[stimuli]\npictures = "*.png"\nrename = { face = "<b>face" }'
    )
    study = write_gaze_study(
        tmp_path,
        settings,
        {"aois.csv": FACE},
        a=format_export(face=samples_with_gap),
        b=format_export(face=make_samples((9000, *RIGHT))),
    )
    check(study, tmp_path / "out", participants="A")
    page = (tmp_path / "out" / "check.html").read_text(encoding="utf-8")
    assert page.count("<figure>") == 2 and "<b>" not in page
    assert (tmp_path / "out/figures/check-stimulus-1--b-face.svg").read_text(encoding="utf-8").count(
        "<image"
    ) >= 2

    recordings = convert(study)
    (trace,) = iter_gaze_traces(recordings.select_participants(["a"]))
    assert np.nanmax(np.diff(trace.gaze[:, 0])[np.isfinite(np.diff(trace.gaze[:, 1]))]) < 0.011
    assert np.isnan(select_first_scanpaths(recordings.fixations, 1)[0][:, 0]).tolist() == [
        True,
        False,
        True,
        False,
        False,
    ]
    heat = compute_heatmap(recordings.fixations, (0, 0, 800, 600))
    # Participant b has half the weight despite a much longer fixation time.
    assert heat[36:56, 62:82].sum() == pytest.approx(0.5, abs=0.01)
