"""The review app in Chromium. All tests share one server, which starts empty, and one browser."""

import csv
import itertools
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from browser import open_browser_page
from face_builders import draw_face
from playwright.sync_api import expect
from review_builders import CASE_FORM, PASSWORD, add_account, read_all_bytes, run_server_thread
from review_driver import PHONE_VIEWPORT, KeyboardDriver

import gazefold
from gazefold.persistence.model_file import load_model
from gazefold.review_app import accounts
from gazefold.review_app.cases import CaseRepository
from gazefold.review_app.web.request_context import SESSION_COOKIE
from gazefold.workflows.predict import score_participant

MAX_LENGTH_NOTE = ("Looked away at times, and settled on a parent's lap. " * 40)[:1990]
# Stored, because training a face model would take longer than all of these tests.
FACE_MODEL = Path(__file__).parents[1] / "persistence" / "format-1" / "asd-uanet.gazefold"
_counter = itertools.count(100)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("browser site")
    with run_server_thread(directory / "data", directory / "key") as site:
        yield site


@pytest.fixture(scope="module")
def driver(site, gaze_model, tmp_path_factory):
    video_path = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    draw_face(person=99, marked=True, size=(640, 480)).save(video_path, "JPEG")
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={video_path}"]
    allowed_errors = ["status of 400", "status of 409", "status of 500"]
    # The port is open, because a restored backup is served on another one.
    with open_browser_page(
        "http://127.0.0.1:",
        flags,
        allowed_errors,
        permissions=["camera"],
        base_url=site.address,
        viewport=PHONE_VIEWPORT,
    ) as page:
        # Playwright intercepts file choosers only some time after a listener is added, so add one now.
        page.on("filechooser", lambda chooser: None)
        page.goto(f"/setup?code={site.app_state.setup_code}")
        _set_up_site(driver := KeyboardDriver(page), [gaze_model, FACE_MODEL])
        for name in ("Dr A", "Dr B"):
            add_account(site.app_state, name, "clinician")
        yield driver


@pytest.fixture
def page(driver):
    return driver.page


@pytest.fixture
def open_page(site, page):
    """Return a function that opens a page as an account."""

    def open_page(name, path):
        repository = site.app_state.accounts
        token = repository.sign_in(repository.find_account(name), "")
        page.context.add_cookies([{"name": SESSION_COOKIE, "value": token, "url": site.address}])
        page.goto(path)

    return open_page


@pytest.fixture
def technician(site, driver):
    return site.create_client("Ada")


@pytest.fixture
def colleague(site, driver):
    return site.create_client("Dr A")


@pytest.fixture
def create_case(technician, exports):
    def create_case(path=exports[0], **details):
        return technician.wait_for_score(
            technician.open_case(path, **{"name": f"Child {next(_counter)}"} | details)
        )

    return create_case


def _click_button(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def _fill_judgement(page, choice, note):
    page.get_by_role("radio", name=choice).check()
    page.get_by_label("Note", exact=True).fill(note)


def _get_record(site, case):
    return site.app_state.cases.read_case(case.rpartition("/")[2]).record


def _set_up_site(driver, models):
    driver.assert_page("This account is the administrator", "set-up")
    for label, text in {"Name": "Ada", "Password": PASSWORD, "Repeat it": PASSWORD}.items():
        driver.fill_field(label, text)
    driver.activate_control("checkbox", "Technician", "Space")
    driver.navigate_to("button", "Make the account")
    for model in models:
        driver.page.get_by_label("Model file").set_input_files(model)
        _click_button(driver.page, "Add the model")
        driver.assert_page("Operating points", "model")
        driver.page.goto("/models")
    driver.assert_page("asd-uanet", "models")
    driver.page.goto("/accounts")
    driver.page.get_by_label("Name").fill("Dr Okafor")
    driver.page.get_by_label("First password").fill("chosen by Ada")
    driver.page.get_by_role("checkbox", name="Clinician").check()
    _click_button(driver.page, "Add the account")
    driver.assert_page("to be changed", "accounts")


def _open_case(driver, name, model, notes):
    driver.navigate_to("link", "New case")
    driver.fill_field("Given by", "Philippa Guardian")
    driver.fill_field("Relationship to the child", "mother")
    driver.activate_control("checkbox", "They consented", "Space")
    for label, text in {"Name or code": name, "Age in years": "6", "Notes": notes}.items():
        driver.fill_field(label, text)
    driver.select_option("Sex", "F")
    driver.select_option("Model", model)
    driver.assert_page("Date of consent", "new case")
    driver.navigate_to("button", "Open the case")


def test_camera_case_completes_by_keyboard(site, driver, page, open_page, tmp_path):
    open_page("Ada", "/")
    _open_case(driver, "<script>Imogen", "a", "Smiled.")
    case = page.url.removeprefix(site.address)
    driver.activate_control("button", "Start the camera")
    page.get_by_role("button", name="Take a photograph").dblclick(delay=100)
    driver.assert_page("Stored as camera-", "camera")
    driver.navigate_to("button", "Send for scoring")
    driver.assert_page("The data were usable", "camera scored")
    assert page.locator(".pictures img").evaluate("async image => (await image.decode(), image.width)")
    stored = site.app_state.cases.read_case(case[7:])
    (upload,) = stored.record.uploads
    (tmp_path / upload.name).write_bytes(b"".join(stored.read_file(upload.file)))
    expected = score_participant(load_model(FACE_MODEL), [tmp_path / upload.name]).probability
    assert stored.record.score.probability == pytest.approx(expected, abs=1e-4)

    driver.switch_account("Dr Okafor", "chosen by Ada")
    driver.assert_page("Choose your own", "password")
    for label, text in {
        "Current password": "chosen by Ada",
        "New password": PASSWORD,
        "Repeat it": PASSWORD,
    }.items():
        driver.fill_field(label, text)
    driver.navigate_to("button", "Change the password")
    driver.assert_page("Your password was changed", "queue")
    driver.navigate_to("link", "Imogen")
    driver.select_radio("Unsure")
    driver.navigate_to("button", "Record it")
    driver.select_radio("Refer for full assessment")
    driver.navigate_to("button", "Record the decision")
    driver.assert_page("drawn on each photograph", "camera review")
    driver.navigate_to("link", "Withdraw this case")
    driver.assert_page("It cannot be undone", "withdraw")
    driver.activate_control("checkbox", "Erase this case", "Space")
    driver.navigate_to("button", "Withdraw and erase")
    driver.assert_page("The case is erased", "withdrawn")
    open_page("Ada", "/log")
    driver.assert_page("withdrew a case", "log")
    assert case[7:].encode() not in read_all_bytes(site.data_directory)


def test_second_review_is_blind_and_record_is_whole(site, driver, page, open_page, create_case, colleague):
    case = create_case(name="007", notes=MAX_LENGTH_NOTE, age="6")
    assert _get_record(site, case).score.probability < 0.5
    colleague.submit_form(f"{case}/impression", choice="concern", note=f"A saw: {MAX_LENGTH_NOTE}")
    colleague.submit_form(f"{case}/decision?point=balanced", choice="refer", note="1-2")

    open_page("Dr B", "/flagged")
    driver.expect_text("0 cases")
    page.goto("/queue")
    expect(page.get_by_role("row").filter(has_text=case[7:]).locator("td").last).to_have_text(
        "Ready for review"
    )
    page.goto(case)
    driver.assert_page("Your own impression", "impression")
    assert "withheld until" in driver.read_printout("blind")[0]
    _fill_judgement(page, "No concern", f"B saw: {MAX_LENGTH_NOTE}")
    _click_button(page, "Record it")
    driver.expect_text("Dr A’s impression “Some concern” disagrees with the score")
    driver.expect_text("below the balanced threshold of 0.50")
    page.get_by_text("Change the decision").click()
    _fill_judgement(page, "No further action", "B decided")
    _click_button(page, "Record the decision")
    driver.assert_page("Your decision was recorded", "review")

    text, page_count, font_size_pt = driver.read_printout("review")
    assert page_count > 1 and font_size_pt >= 9
    for part in ("A saw", "B saw", "Earlier: Refer for full assessment", "Current: No further action"):
        assert part in text
    page.goto("/queue")
    expect(page.locator("main")).not_to_contain_text(case[7:])
    page.goto("/flagged")
    driver.assert_page(case[7:], "flagged")
    page.goto("/cases")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        (row,) = (row for row in csv.DictReader(file) if row["case"] == case[7:])
    expected = {
        "name": '="007"',
        "decision_1": "refer",
        "decision_1_note": '="1-2"',
        "decision_2": "no action",
    }
    assert row.items() >= (expected | {"impression_2": "no concern", "impression_2_by": "Dr B"}).items()
    assert row["impression_1_note"].startswith("A saw") and row["decision_1_at"].startswith(
        time.strftime("%Y")
    )


def test_stale_forms_show_change_and_keep_text(
    site, driver, page, open_page, create_case, technician, colleague
):
    open_page("Dr B", case := create_case())
    _fill_judgement(page, "Unsure", "About the first child")
    technician.submit_form(f"{case}/reopen")
    technician.submit_form(f"{case}/details", **CASE_FORM | {"name": "Another child"})
    technician.submit_form(f"{case}/send")
    technician.wait_for_score(case)
    _click_button(page, "Record it")
    driver.assert_page("Name or code, now: Another child", "stale impression")
    expect(page.get_by_label("Note", exact=True)).to_have_value("About the first child")
    assert _get_record(site, case).impressions == []

    colleague.submit_form(f"{case}/impression", choice="unsure")
    _click_button(page, "Record it")
    _fill_judgement(page, "No further action", "My decision")
    colleague.submit_form(f"{case}/decision?point=balanced", choice="refer")
    _click_button(page, "Record the decision")
    driver.expect_text("Decision, now: Refer for full assessment (Dr A")
    assert len(_get_record(site, case).decisions) == 1
    _click_button(page, "Record the decision")
    assert [decision.note for decision in _get_record(site, case).decisions] == ["", "My decision"]

    add_account(site.app_state, "Leaver", "clinician")
    open_page("Ada", account := f"/accounts/{site.app_state.accounts.find_account('Leaver').id}")
    technician.submit_form(f"{account}/roles")
    _click_button(page, "Save the roles")
    driver.expect_text("Roles, now: none")
    assert site.app_state.accounts.find_account("Leaver").roles == []


def test_note_survives_operating_point_timeout_and_failure(
    site, driver, page, open_page, create_case, colleague, monkeypatch
):
    def assert_draft_restored():
        expect(page.get_by_label("Note", exact=True)).to_have_value("Typed once")
        expect(page.get_by_role("radio", name="Follow up")).to_be_checked()
        driver.expect_text("At the more sensitive point")

    colleague.submit_form(f"{(case := create_case())}/impression", choice="unsure")
    open_page("Dr A", case)
    _fill_judgement(page, "Follow up", "Typed once")
    _click_button(page, "More sensitive")
    assert_draft_restored()
    (draft,) = page.evaluate(
        "Object.values(sessionStorage).map(text => String.fromCharCode(...JSON.parse(text)))"
    )
    assert "Typed once" not in draft

    with monkeypatch.context() as patch:
        patch.setattr(
            accounts, "time", SimpleNamespace(time=lambda: time.time() + accounts.IDLE_TIMEOUT_S + 1)
        )
        _click_button(page, "Record the decision")
    page.get_by_label("Name").fill("Dr A")
    page.get_by_label("Password").fill(PASSWORD)
    _click_button(page, "Sign in")
    assert_draft_restored()

    with monkeypatch.context() as patch:
        patch.setattr(CaseRepository, "update_case", None)
        _click_button(page, "Record the decision")
    driver.assert_page("Typed once", "failed save")
    page.get_by_role("link", name="Back to the form").click()
    assert_draft_restored()
    driver.assert_page("It is not saved yet", "draft")
    _click_button(page, "Record the decision")
    page.wait_for_function("() => sessionStorage.length === 0")
    (decision,) = _get_record(site, case).decisions
    assert (decision.note, decision.point) == ("Typed once", "more sensitive")


def test_chosen_file_is_scored_and_identity_is_questioned(site, driver, page, open_page, technician, exports):
    open_page("Ada", case := technician.open_case(name="K-41"))
    driver.attach_file("Files", exports[1])
    _click_button(page, "Send for scoring")
    driver.assert_page('participant ID is "P002", but this case is for "K-41"', "unconfirmed")
    assert case not in site.create_client("Dr B").get("/queue").text
    _click_button(page, "Yes, they are")
    driver.expect_text("The data were usable")

    _open_case(driver, "k 41", "G", "")
    driver.assert_page(f"There is already case {case[7:]}", "duplicate name")
    page.get_by_label("Name or code", exact=True).fill("P002")
    _click_button(page, "Open the case")
    page.get_by_label("Files").set_input_files(
        {"name": "copy.txt", "mimeType": "text/plain", "buffer": exports[1].read_bytes() + b"\n"}
    )
    _click_button(page, "Send for scoring")
    driver.expect_text(f"The same recording is in case {case[7:]}")
    expect(page.locator("main")).not_to_contain_text("own participant ID")


def test_unscored_case_is_flagged_and_corrected(
    site, driver, page, open_page, create_case, colleague, exports, tmp_path
):
    with zipfile.ZipFile(workbook := tmp_path / "export.xlsx", "w") as file:
        file.writestr("a", "not a worksheet")
    case = create_case(workbook, name="P03x")
    colleague.submit_form(f"{case}/impression", choice="concern", note="Before any score")
    open_page("Dr B", case)
    _fill_judgement(page, "No concern", "")
    _click_button(page, "Record it")
    driver.assert_page("“Some concern” disagrees with Dr B’s impression “No concern”", "no score review")

    open_page("Ada", case)
    driver.assert_page("export.xlsx is damaged, or is not a valid workbook. Upload this child's", "no score")
    page.get_by_role("link", name="Change the details").click()
    page.get_by_label("Name or code", exact=True).fill("P003")
    driver.assert_page("A correction is kept", "details")
    _click_button(page, "Save the details")
    driver.expect_text("“P03x” became “P003”")
    _click_button(page, "Reopen")
    _click_button(page, "Remove")
    with zipfile.ZipFile(archive := tmp_path / "recording.zip", "w") as file:
        file.write(exports[2], f"visit/{exports[2].name}")
        file.writestr("visit/read me.md", "Recorded on Monday.")
    page.get_by_label("Files").set_input_files(archive)
    _click_button(page, "Send for scoring")
    driver.expect_text("The data were usable")
    driver.assert_page("were not scored: read me.md", "corrected")
    page.goto(f"/log?case={case[7:]}&action=Corrections")
    expect(page.locator("tbody tr")).to_contain_text(["reopened the case", "changed the details"])

    assert "Score 0." not in colleague.get(case).text
    colleague.submit_form(f"{case}/impression", choice="unsure")
    assert "Before any score" in colleague.get(case).text and "Score " in colleague.get(case).text


def test_restored_accounts_need_confirmation(site, driver, page, create_case, tmp_path):
    def sign_in(name, password):
        page.context.clear_cookies()
        page.goto(f"{restored.address}/login")
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(password)
        _click_button(page, "Sign in")

    damaged, intact = (site.app_state.cases.read_case(create_case()[7:]) for _ in range(2))
    (missing_path := damaged.directory / damaged.record.uploads[0].file).unlink()
    with pytest.raises(gazefold.InputError, match=missing_path.name):
        gazefold.backup_review(tmp_path / "backup.zip", site.data_directory, site.key_file)
    with pytest.raises(gazefold.InputError, match=missing_path.name):
        gazefold.restore_review(tmp_path / "backup.zip", tmp_path / "data", site.key_file)
    with run_server_thread(tmp_path / "data", site.key_file) as restored:
        sign_in("Dr B", PASSWORD)
        driver.assert_page("restored from a backup", "restored sign in")
        driver.expect_text("The name or the password is wrong")
        sign_in("Ada", password := gazefold.reset_review_password("Ada", tmp_path / "data", site.key_file))
        for label, text in {
            "Current password": password,
            "New password": PASSWORD,
            "Repeat it": PASSWORD,
        }.items():
            page.get_by_label(label).fill(text)
        _click_button(page, "Change the password")
        page.goto(f"{restored.address}/cases/{intact.id}")
        driver.expect_text("The data were usable")
        page.get_by_role("link", name="Accounts").click()
        driver.assert_page("Disabled until confirmed", "restored accounts")
        page.get_by_role("link", name="Dr B").click()
        page.get_by_label("One-time password").fill("confirmed by Ada")
        _click_button(page, "Confirm the account")
        sign_in("Dr B", "confirmed by Ada")
        driver.expect_text("Choose your own")


def test_search_finds_spellings_and_survives_back(driver, page, open_page, technician):
    def search_cases(words):
        page.get_by_role("searchbox").fill(words)
        _click_button(page, "Search")
        return page.locator("tbody th")

    case = technician.open_case(name="Søren O’Brien", given_by="Ngozi Adeyemi")
    open_page("Ada", "/cases")
    expect(search_cases("soren o'brien")).to_have_text(["Søren O’Brien"])
    assert "brien" not in page.url
    page.get_by_role("link", name="Søren").click()
    driver.expect_text("Stored files")
    page.go_back()
    expect(page.locator("tbody th")).to_have_text(["Søren O’Brien"])
    expect(search_cases(f"soren {case[8:11]}")).to_have_count(0)
    expect(search_cases(case[7:].lower())).to_have_count(1)
    search_cases("adeyemi")
    driver.assert_page("Matched the consent by Ngozi Adeyemi", "search")
