"""The workbench in Chromium. With GAZEFOLD_SHOTS set to a directory, each screen is saved there."""

import json
import re
import shlex
import tomllib

import numpy as np
import pytest
from browser import SCREENSHOT_DIRECTORY, TIMEOUT_MS, open_browser_page
from playwright.sync_api import expect
from video_builders import BRIGHTNESS_STEP, FRAME_MS, write_counting_video
from workbench_builders import run_workbench

import gazefold
from gazefold.features.aoi_metrics import compute_aoi_metrics

LAPTOP = {"width": 1366, "height": 768}
# Reads the frame's index from its brightness, and the time for which the gaze is drawn.
READ_FRAME_SCRIPT = f"""() => {{
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(document.querySelector("video"), 0, 0, 1, 1);
  const index = Math.round(context.getImageData(0, 0, 1, 1).data[1] / {BRIGHTNESS_STEP});
  return [index, document.querySelector("[type=range]").valueAsNumber];
}}"""

expect.set_options(timeout=TIMEOUT_MS / 3)


@pytest.fixture(scope="module")
def shared_page():
    # Chromium logs each refused edit as an error.
    with open_browser_page("http://127.0.0.1:", allowed_errors=["status of 400", "status of 409"]) as page:
        page.set_default_timeout(TIMEOUT_MS / 3)
        yield page


@pytest.fixture
def page(shared_page, bare_directory):
    with run_workbench(bare_directory) as link:
        shared_page.set_viewport_size(LAPTOP)
        shared_page.link = link
        yield shared_page
        shared_page.goto("about:blank")


def save_screenshot(page, name):
    assert page.evaluate("document.querySelector('main').scrollWidth") <= page.viewport_size["width"]
    if SCREENSHOT_DIRECTORY:
        page.screenshot(path=f"{SCREENSHOT_DIRECTORY}/workbench {name}.png")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_page(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def enter_text(field, text):
    field.fill(text)
    field.press("Tab")


def read_saved_values(page, study_file):
    expect(page.locator("#save-status")).to_have_text("Saved in the study file")
    return tomllib.loads(study_file.read_text(encoding="utf-8"))


def locate_point(page, x_px, y_px):
    """Convert a point of the 1280×1024 px screen to the window's coordinates."""
    box = page.locator(".screen").bounding_box()
    return box["x"] + x_px / 1280 * box["width"], box["y"] + y_px / 1024 * box["height"]


def drag_pointer(page, start_px, end_px):
    page.mouse.move(*locate_point(page, *start_px))
    page.mouse.down()
    page.mouse.move(*locate_point(page, *end_px), steps=2)
    page.mouse.up()


def draw_shape(page, tool, name, points_px):
    click_button(page, tool)
    if tool == "Polygon":
        for point in (*points_px, points_px[0]):
            page.mouse.click(*locate_point(page, *point))
    else:
        drag_pointer(page, *points_px)
    page.keyboard.type(f"{name}\n")


def _complete_setup(page):
    expect(page.get_by_text("no study file yet")).to_be_visible()
    save_screenshot(page, "bare directory")
    click_button(page, "Scan the directory")
    expect(page.get_by_text("Open question")).to_be_visible()
    save_screenshot(page, "open question")
    page.get_by_role("group", name="Group to detect").get_by_label("Clinic").check()
    for label, text in {"Width": "33.7", "Height": "27"}.items():
        enter_text(page.get_by_role("group", name="Size of the display").get_by_label(label), text)
    enter_text(page.get_by_label("Viewing distance"), "60")
    expect(page.get_by_text("One degree of visual angle is 39.8 px")).to_be_visible()
    click_button(page, "Use these files")
    expect(page.get_by_role("row", name="ball.avi 12 ball.avi")).to_be_visible()
    page.get_by_label("How they were shown").select_option("fit")
    page.get_by_label("target.png").uncheck()


def _correct_calibration(page, offsets):
    open_page(page, "Calibration")
    expect(page.get_by_text("No calibration target yet")).to_be_visible()
    click_button(page, "Add a target")
    page.get_by_label("Stimulus").fill("target")
    save_screenshot(page, "calibration form")
    click_button(page, "Save the target")
    cells = page.get_by_role("row", name="P003").get_by_role("cell")
    assert [float(cells.nth(index).inner_text()) for index in (2, 3)] == pytest.approx(offsets["P003"], abs=3)
    page.get_by_label("Correct the gaze").check()
    expect(page.get_by_text("These offsets are subtracted")).to_be_visible()


def _exclude_participants_blind(page):
    open_page(page, "Data quality")
    page.get_by_label("Hide groups").check()
    expect(page.get_by_role("row", name="All participants 12 0")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("Clinic")
    page.get_by_label("Tracking lost over (%)", exact=True).fill("10")
    expect(page.get_by_role("row", name=re.compile(r"All participants \d+ [1-9]"))).to_be_visible()
    page.get_by_label("Tracking lost over (%)", exact=True).fill("90")
    click_button(page, "Save the limits")
    click_button(page, "P012")
    click_button(page, "Exclude")
    expect(page.get_by_text("An exclusion needs a reason")).to_be_visible()
    save_screenshot(page, "exclusion dialog")
    page.get_by_label("Reason").fill("<b>asleep</b>")
    click_button(page, "Exclude")
    expect(page.locator(".grid")).to_contain_text("<b>asleep</b>")
    page.get_by_label("Hide groups").uncheck()
    expect(page.locator("aside")).to_contain_text("Clinic")
    page.get_by_role("application").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Participants").locator(":checked")).to_contain_text("P002")


def _draw_moving_aoi(page):
    open_page(page, "AOIs")
    expect(page.get_by_text("no AOIs yet")).to_be_visible()
    draw_shape(page, "Ellipse", "ball", [(90, 150), (390, 450)])
    click_button(page, "Add a keyframe here")
    page.get_by_label("Time in ms").fill(page.get_by_label("Time in ms").get_attribute("max"))
    drag_pointer(page, (240, 300), (1040, 700))
    page.get_by_label("Time in ms").fill("1000")
    assert float(page.get_by_label("Left").input_value()) == pytest.approx(490, abs=8)
    expect(page.locator(".aoi-list")).to_contain_text(re.compile(r"7\.5 × 7\.5°(1,[6-9]|2,0)\d\d ms"))
    save_screenshot(page, "keyframes")


def test_bare_directory_becomes_a_report_that_the_command_reproduces(
    page, bare_directory, simulated_data, command
):
    sheet = bare_directory / "participants.csv"
    sheet.write_text(sheet.read_text().replace("ASD", "Clinic").replace("TD", "School"))
    page.goto(page.link)
    _complete_setup(page)
    _correct_calibration(page, simulated_data[1])
    _exclude_participants_blind(page)
    _draw_moving_aoi(page)

    open_page(page, "Run")
    click_button(page, "Add an analysis")
    page.get_by_label("Name").fill("Ball")
    page.get_by_label("Measure").select_option("dwell_ms")
    click_button(page, "Save the analysis")
    aoi_field = page.get_by_role("group", name="AOI", exact=True)
    expect(aoi_field).to_contain_text("needs aoi")
    save_screenshot(page, "invalid analysis")
    aoi_field.get_by_label("ball").check()
    click_button(page, "Save the analysis")
    click_button(page, "Start")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    save_screenshot(page, "running")
    expect(page.locator("main")).to_contain_text("Finished", timeout=TIMEOUT_MS)
    with page.expect_popup() as popup:
        open_page(page, "Open the report of analyze")
    expect(popup.value.locator("body")).to_contain_text("offset was subtracted")
    popup.value.close()
    save_screenshot(page, "finished")

    _, *arguments, output_directory = shlex.split(page.locator(".command").inner_text())
    assert command(*arguments, f"{output_directory}-2").returncode == 0
    first, second = (
        json.loads((bare_directory / name / "results.json").read_bytes())
        for name in ("results-analyze", "results-analyze-2")
    )
    assert first == second
    assert (bare_directory / "study.toml").read_text().startswith("# ")


@pytest.mark.parametrize(("window", "zoom"), [(LAPTOP, "1"), ({"width": 1011, "height": 900}, "2")])
def test_drawn_aois_give_the_dwell_times_of_typed_coordinates(page, study_file, window, zoom):
    shapes = {
        "rectangle": [(490, 300), (700, 420)],
        "ellipse": [(520, 450), (760, 610)],
        "polygon": [(440, 640), (840, 650), (650, 760)],
    }
    text = re.sub(r"(?s)\[\[aois\]\].*", "", study_file.read_text())
    study_file.write_text(text)
    page.set_viewport_size(window)
    page.goto(f"{page.link}#aois?stimulus=face 01.jpg")
    page.get_by_label("Zoom").select_option(zoom)
    for shape, points in shapes.items():
        draw_shape(page, shape.title(), shape, points)
    read_saved_values(page, study_file)
    regions = (
        f'{{ aoi = "{shape}", shape = "{shape}", stimulus = "face 01", points = {json.dumps(points)} }}'
        for shape, points in shapes.items()
    )
    (typed_file := study_file.with_name("typed.toml")).write_text(
        f"{text}[[aois]]\nregions = [{', '.join(regions)}]"
    )
    drawn, typed = (
        compute_aoi_metrics(gazefold.load_cohort(gazefold.read_study(path)).recordings)
        for path in (study_file, typed_file)
    )
    assert drawn.equals(typed)
    assert set(typed.filter(typed["dwell_ms"] > 0)["aoi"]) >= shapes.keys()


def test_keyboard_edits_and_undo_keep_stimulus_coordinates(page, study_file):
    region = '{ aoi = "a", stimulus = "ball", points = [[10, 10], [50, 50]] }'
    source = f'[[aois]]\npixels = "stimulus"\nregions = [\n  {region},  # typed\n]\n'
    study_file.write_text(study_file.read_text() + source)
    original = tomllib.loads(study_file.read_text())
    page.goto(f"{page.link}#aois?stimulus=ball.avi")
    page.locator(".aoi-list button").press("Enter")
    for key in ("Shift+ArrowRight", "Alt+Shift+ArrowDown", "Control+c", "Control+v", "p", "Enter"):
        page.keyboard.press(key)
    enter_text(page.get_by_label("Group", exact=True), "things")
    values = read_saved_values(page, study_file)
    # The video is shown at twice its size.
    assert values["aois"][1]["regions"][0]["points"] == [[15, 10], [55, 55]]
    copy, polygon = values["aois"][0]["regions"][3:]
    assert (copy["aoi"], copy["points"], polygon["shape"]) == ("a 2", [[50, 40], [130, 130]], "polygon")
    assert values["aoi_rules"]["groups"] == {"things": [polygon["aoi"]]}
    click_button(page, "Delete")
    for _ in range(6):
        page.keyboard.press("Control+z")
    assert read_saved_values(page, study_file)["aois"] == original["aois"]
    assert "# typed" in study_file.read_text()


def test_refused_edits_keep_the_typed_text_and_the_other_change(page, study_file):
    page.goto(page.link)
    enter_text(distance := page.get_by_label("Viewing distance"), "sixty")
    expect(page.locator(".invalid")).to_contain_text("'sixty'")
    study_file.write_text(study_file.read_text().replace("distance_cm = 60", "distance_cm = 70"))
    enter_text(distance, "65")
    expect(page.locator(".invalid")).to_contain_text("is now 70")
    expect(distance).to_have_value("65")
    save_screenshot(page, "conflict")
    click_button(page, "Save mine instead")
    assert read_saved_values(page, study_file)["screen"]["distance_cm"] == 65

    page.goto(f"{page.link}#aois?stimulus=face 01.jpg")
    expect(page.locator(".aoi-list")).to_contain_text("toy")
    study_file.write_text(study_file.read_text().replace('"toy"', '"ball"'))
    draw_shape(page, "Rectangle", "corner", [(10, 10), (200, 200)])
    expect(page.get_by_role("alert").first).to_contain_text("changed in an editor")
    save_screenshot(page, "AOI conflict")
    click_button(page, "Load the file's AOIs")
    click_button(page, "Add them as new shapes")
    regions = read_saved_values(page, study_file)["aois"][0]["regions"]
    assert [region["aoi"] for region in regions] == ["eyes", "mouth", "ball", "corner"]

    study_file.write_text(study_file.read_text().replace("exports/*", "missing/*"))
    open_page(page, "Data quality")
    expect(page.get_by_role("alert")).to_contain_text("matches no file")
    save_screenshot(page, "load error")


def test_replay_is_within_one_frame_of_a_converted_video(page, study_file):
    (study_file.parent / "stimuli" / "ball.avi").unlink()
    write_counting_video(study_file.parent / "stimuli" / "ball.wmv", "wmv2")
    page.goto(f"{page.link}#replay?stimulus=ball.avi&participant=P001")
    for time_ms in (0, 79, 80, 730):
        page.get_by_label("Time in ms").fill(str(time_ms))
        page.wait_for_function(
            "() => (video => video.readyState > 1 && !video.seeking)(document.querySelector('video'))"
        )
        assert page.evaluate(READ_FRAME_SCRIPT) == [time_ms // FRAME_MS, time_ms]
    page.get_by_label("Time in ms").fill("0")
    page.get_by_label("Speed").select_option("0.5")
    readings = page.evaluate(f"""async () => {{
      const [readFrame, readings] = [{READ_FRAME_SCRIPT}, []];
      document.querySelector(".play").click();
      while (!(readings.at(-1)?.[1] > 1100)) {{
        readings.push(await new Promise(requestAnimationFrame).then(readFrame));
      }}
      return readings;
    }}""")
    indices, times_ms = np.array([reading for reading in readings if reading[1] <= 1100]).T
    # The median, because a loaded machine can stall the decoder.
    assert np.median(np.abs(indices - times_ms // FRAME_MS)) <= 1
    assert indices.max() > 15
