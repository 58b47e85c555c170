"""Input from another display is converted, and input that the model cannot judge is refused."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from face_builders import draw_face
from markupsafe import escape
from PIL import Image, ImageDraw

import gazefold
from gazefold.config.stimuli import StimuliConfig
from gazefold.config.study import Study
from gazefold.core.cohort import Recordings
from gazefold.persistence.descriptors import iter_observations
from gazefold.persistence.display import Display, IncompatibleDisplayError, convert_to_model_display
from gazefold.persistence.face_check import check_faces, estimate_face_template
from gazefold.persistence.inference import score_recordings
from gazefold.persistence.input_files import read_input_files
from gazefold.persistence.input_ranges import check_input_ranges, estimate_input_ranges
from gazefold.persistence.model_file import load_model
from gazefold.workflows.predict import score_participant

FIXTURE_DIRECTORY = Path(__file__).parent / "format-1"
SAMPLE_COLUMNS = (
    'columns = { time = "time_ms", x = "x_px", y = "y_px", stimulus = "stimulus", '
    'pupil = "pupil_mm", aoi = "aoi" }'
)


@pytest.fixture(scope="module")
def export(new_study):
    return min((new_study.parent / "exports").iterdir())


@pytest.fixture(scope="module")
def samples(export):
    return gazefold.convert(export).samples


def predict_on_screen(model_path, samples, directory, size_px, distance_cm):
    """Score `samples`, recorded at 1280×1024 px, as a study with the same stimuli on another screen."""
    directory.mkdir()
    samples.with_columns(pl.col("x_px", "y_px") * size_px[0] / 1280).write_csv(directory / "child.csv")
    (directory / "sheet.csv").write_text("id\nchild\n")
    (directory / "study.toml").write_text(
        f'[participants]\nfile = "sheet.csv"\nid = "id"\n[screen]\nsize_px = {list(size_px)}\n'
        f"size_cm = [33.7, 27.0]\ndistance_cm = {distance_cm}\n"
        f'[[gaze]]\nfiles = "{{participant}}.csv"\nskip = "sheet.csv"\n'
        f'units = {{ pupil = "mm" }}\n{SAMPLE_COLUMNS}'
    )
    return gazefold.predict(model_path, directory, directory / "scores").predictions.row(0, named=True)


@pytest.mark.parametrize("format_version", [1, 2])
def test_score_is_invariant_to_distance_and_resolution(model_file, samples, tmp_path, format_version):
    model_path = model_file if format_version == 2 else FIXTURE_DIRECTORY / "auto.gazefold"
    expected = predict_on_screen(model_path, samples, tmp_path / "same", (1280, 1024), 60)
    assert expected["note"] is None
    for name, size_px, distance_cm in [("farther", (1280, 1024), 80), ("finer", (2560, 2048), 60)]:
        actual = predict_on_screen(model_path, samples, tmp_path / name, size_px, distance_cm)
        assert actual["probability"] == pytest.approx(expected["probability"], abs=1e-4)
        assert "converted" in actual["note"]


@pytest.mark.parametrize(
    ("size_px", "distance_cm", "reason"), [((1280, 1024), 120, "0.50 times"), ((1920, 1080), 60, "placement")]
)
def test_undefined_conversion_is_refused(model_file, samples, tmp_path, size_px, distance_cm, reason):
    row = predict_on_screen(model_file, samples, tmp_path / "study", size_px, distance_cm)
    assert row["probability"] is None and reason in row["note"]


@pytest.mark.parametrize(
    ("stimuli", "expected_position"),
    [
        ({"placement": "fit"}, (100, 100)),
        ({"placement": "centred"}, (-220, -140)),
        ({"placement": (240, 0, 400, 300)}, (100, 100)),
        ({}, None),
    ],
)
def test_stimulus_corner_maps_through_placement(stimuli, expected_position):
    keys = {"participant": "a", "visit": "1", "trial": 1}
    geometry = {
        "position_unit": "px",
        "screen_width_px": 1920.0,
        "screen_height_px": 1080.0,
        "px_per_deg": 40.0,
    }
    recordings = Recordings(
        fixations=pl.DataFrame(keys | {"x_px": 240.0, "y_px": 0.0}), trials=pl.DataFrame(keys | geometry)
    )
    model_study = Study(stimuli={"placement": "centred", "size_px": (800, 600)})
    arguments = recordings, StimuliConfig(**stimuli), model_study, [Display(1000, 800, None)]
    if expected_position is None:
        with pytest.raises(IncompatibleDisplayError):
            convert_to_model_display(*arguments)
    else:
        converted, _ = convert_to_model_display(*arguments)
        assert converted.fixations["x_px", "y_px"].row(0) == pytest.approx(expected_position)


@pytest.mark.parametrize(
    "change",
    [
        pl.col("x_px", "y_px") * 0.75,
        pl.col("x_px", "y_px") * 1.5,
        pl.col("duration_ms") / 1000,
        pl.col("pupil_mm") * 10,
    ],
    ids=["smaller screen", "larger screen", "seconds", "pupil unit"],
)
def test_unstated_scale_is_refused(model_file, export, change):
    model = load_model(model_file)
    (data,) = read_input_files(model.study, [export]).values()
    changed = replace(data.recordings, fixations=data.recordings.fixations.with_columns(change))
    inference = score_recordings(
        model, "a", replace(data, recordings=changed), None, refuse_training_data=True
    )
    assert inference.probability is None and "check screen and units" in inference.refusals[0]


def draw_page(background, text_color, size=(160, 120)):
    image = Image.new("RGB", size, background)
    ImageDraw.Draw(image).multiline_text((8, 8), "I consent to take part.\n" * 7, text_color)
    return image


def draw_scanpath(seed):
    rng, image = np.random.default_rng(seed), Image.new("RGB", (160, 120))
    for line in rng.integers(0, (160, 120, 160, 120), (12, 4)).tolist():
        ImageDraw.Draw(image).line(line, ("red", "cyan", "yellow")[line[0] % 3])
    return image


def test_pictures_that_are_not_scanpaths_are_refused(tmp_path):
    def observe_image(image):
        image.save(tmp_path / "image.png")
        return list(iter_observations(Recordings(images=pl.DataFrame({"file": str(tmp_path / "image.png")}))))

    ranges = estimate_input_ranges(
        (item for seed in range(20) for item in observe_image(draw_scanpath(seed))), 20
    )
    for seed in range(20, 30):
        assert not list(check_input_ranges(ranges, observe_image(draw_scanpath(seed))))
    for image in (
        draw_page("white", "black"),
        draw_page("black", "white"),
        draw_page("black", "black"),
        draw_face(1, 0),
    ):
        assert "unlike the model's training data" in next(check_input_ranges(ranges, observe_image(image)))


def test_cropped_picture_without_a_face_is_refused(tmp_path):
    def tabulate_images(**images):
        for name, image in images.items():
            image.save(tmp_path / f"{name}.png")
        files = [str(tmp_path / f"{name}.png") for name in images]
        return pl.DataFrame({"file": files, "checksum": files, "cropped": True})

    faces = {f"face{index}": draw_face(index, 0).crop((30, 30, 130, 130)) for index in range(8)}
    new_face = faces.pop("face0")
    template = estimate_face_template(tabulate_images(**faces))
    (message,) = check_faces(
        template, tabulate_images(new=new_face, form=draw_page("white", "black", (120, 120)))
    )
    assert "form.png" in message


def test_measure_in_another_unit_is_refused():
    def observe_measure(value):
        return iter_observations(
            Recordings(measures=pl.DataFrame({"participant": "a", "visit": None, "share": value}))
        )

    ranges = estimate_input_ranges(
        (item for value in np.linspace(0, 1, 20) for item in observe_measure(value)), 20
    )
    assert not list(check_input_ranges(ranges, observe_measure(0.7)))
    assert '"share" is 70' in next(check_input_ranges(ranges, observe_measure(70.0)))


@pytest.mark.parametrize(("word", "expected"), [("boy", "male"), ("Mädchen", "female"), (" F", "female")])
def test_words_for_sex_select_the_subgroup(model_file, word, expected):
    assert [subgroup.value for subgroup in load_model(model_file).card.select_subgroups(None, word)] == [
        expected
    ]


def test_unknown_word_for_sex_is_an_error(model_file, export, tmp_path):
    with pytest.raises(gazefold.InputError, match='--sex is "mixed"; expected "female" or "male"'):
        gazefold.predict(model_file, export, tmp_path, sex="mixed")


def test_verdict_is_beside_the_score(model_file, export):
    model = load_model(model_file)
    assert str(escape(model.card.verdict[0])) in score_participant(model, [export]).score_html
