import csv
import io
import re
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape
from review_builders import CASE_FORM, add_account, get_error_message

import gazefold
from gazefold.persistence.model_file import load_model
from gazefold.review_app.flags import list_flag_reasons
from gazefold.review_app.records import DECISIONS, IMPRESSIONS, CaseRecord, Judgement, StoredScore
from gazefold.review_app.web import models
from gazefold.review_app.web.case_lists import PAGE_SIZE
from gazefold.review_app.web.templating import render_template
from gazefold.workflows.predict import score_participant

DECISION = "decision?point=balanced"


def test_score_is_hidden_from_each_clinician_until_impression(
    site, technician, clinician, exports, gaze_model
):
    expected = score_participant(load_model(gaze_model), exports[:1]).probability
    score_text = f"Score {expected:.2f}"
    add_account(site.app_state, "second opinion", "clinician")
    colleague = site.create_client("second opinion")
    case = technician.wait_for_score(technician.open_case(exports[0]))
    assert case in clinician.get("/queue").text
    assert score_text not in clinician.get(case, params={"point": "balanced"}).text
    assert clinician.read_export_row(case)["score"] == "withheld"
    assert "impression first" in get_error_message(clinician.post_form(f"{case}/{DECISION}", choice="refer"))

    clinician.submit_form(f"{case}/impression", choice="unsure", note="Hard to say")
    page = clinician.get(case).text
    for part in (score_text, "Confidence", "What drove the score", "Sex: female"):
        assert part in page
    assert float(clinician.read_export_row(case)["score"]) == expected
    assert "stands" in get_error_message(clinician.post_form(f"{case}/impression", choice="concern"))
    assert "/reopen" not in technician.get(case).text
    for other in (technician, colleague):
        assert not re.search(f"{score_text}|Hard to say", other.get(case).text)
    assert colleague.read_export_row(case)["score"] == "withheld"
    assert "impression first" in get_error_message(colleague.post_form(f"{case}/{DECISION}", choice="refer"))


def test_disagreement_is_flagged_and_decided_case_leaves_queue(technician, clinician, exports, gaze_model):
    is_high_score = score_participant(load_model(gaze_model), exports[:1]).probability >= 0.5
    agreed, disputed = (technician.wait_for_score(technician.open_case(exports[0])) for _ in range(2))
    clinician.submit_form(f"{agreed}/impression", choice="concern" if is_high_score else "no concern")
    clinician.submit_form(f"{disputed}/impression", choice="no concern" if is_high_score else "concern")
    flagged = clinician.get("/flagged").text
    assert disputed in flagged and agreed not in flagged
    assert "Flagged for full assessment" in clinician.get(disputed).text
    assert "threshold</strong> of 0.30" in clinician.get(agreed, params={"point": "more sensitive"}).text
    clinician.submit_form(f"{agreed}/decision?point=more+specific", choice="follow up")
    assert f'href="{agreed}"' not in clinician.get("/queue").text
    assert "threshold</strong> of 0.70" in clinician.get(agreed).text
    assert clinician.read_export_row(agreed)["operating_point"] == "more specific"


def _build_record(probability, impression, decisions):
    def build_judgement(choice, threshold):
        return Judgement(by="a", at=0, choice=choice, note="", point="", threshold=threshold)

    return CaseRecord.model_construct(
        score=StoredScore(file="", probability=probability, refusals=[]),
        impressions=[build_judgement(impression, 0.5)],
        decisions=[build_judgement(*decision) for decision in decisions],
    )


@pytest.mark.parametrize(
    ("probability", "impression", "decisions", "flagged"),
    [
        (0.9, "concern", [("refer", 0.7)], False),
        (0.5, "no concern", [], True),
        (0.1, "concern", [], True),
        (0.9, "unsure", [("follow up", 0.5)], False),
        (0.9, "unsure", [("no action", 0.5)], True),
        (0.4, "no concern", [("no action", 0.5)], False),
        (0.4, "no concern", [("no action", 0.3)], True),
        (None, "concern", [("no action", 0.5)], False),
    ],
)
def test_disagreement_rule(probability, impression, decisions, flagged):
    assert bool(list_flag_reasons(_build_record(probability, impression, decisions))) is flagged


@given(
    st.floats(0, 1),
    st.sampled_from(list(IMPRESSIONS)),
    st.lists(st.tuples(st.sampled_from(list(DECISIONS)), st.sampled_from([0.3, 0.5, 0.7])), min_size=1),
)
def test_later_decision_never_clears_flag(probability, impression, decisions):
    before, after = (_build_record(probability, impression, prefix) for prefix in (decisions[:-1], decisions))
    assert bool(list_flag_reasons(after)) >= bool(list_flag_reasons(before))


def test_refused_case_shows_reason_and_can_be_corrected(site, technician, exports, tmp_path):
    (invalid_file := tmp_path / "shopping.csv").write_text("milk,eggs\n1,2\n")
    case = technician.wait_for_score(technician.open_case(invalid_file))
    reason = re.search(r"No score\..*?<li>(.*?)</li>", technician.get(case).text, re.DOTALL)[1]
    assert reason == "shopping.csv is not in a format that gazefold recognises."

    technician.submit_form(f"{case}/reopen")
    technician.submit_form(re.search(r'action="([^"]+/remove)"', technician.get(case).text)[1])
    technician.submit_form(f"{case}/files", {"files": ("child.txt", exports[1].read_bytes())})
    technician.submit_form(f"{case}/details", **CASE_FORM | {"age": "97,5"})
    technician.submit_form(f"{case}/send")
    assert "97.5, is outside the training cohort" in technician.get(technician.wait_for_score(case)).text
    assert (
        len(list((site.data_directory / case.strip("/")).iterdir())) == 3
    )  # the key, one upload and the result

    technician.submit_form(f"{case}/reopen")
    technician.submit_form(f"{case}/details", **CASE_FORM)
    technician.submit_form(f"{case}/send")
    assert "The data were usable" in technician.get(technician.wait_for_score(case)).text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"consented": ""}, "Confirm that consent"),
        ({"given_by": " "}, "Given by"),
        ({"given_on": "04/03/2025"}, "year-month-day"),
        ({"given_on": "2999-01-01"}, "in the future"),
        ({"age": "nan"}, "in years"),
        ({"age": "4y 6m"}, "in years"),
        ({"model": "99"}, "Choose a model"),
        ({"relationship": "x" * 201}, "the limit is 200"),
    ],
)
def test_invalid_form_shows_error_and_preserves_values(technician, change, message):
    response = technician.post_form("/cases/new", **CASE_FORM | change)
    assert response.status_code == 400 and message in get_error_message(response)
    assert CASE_FORM["notes"] in response.text


def test_search_ignores_case_diacritics_and_word_order(technician):
    case = technician.open_case(name="Éloïse Van Straße", given_by="Bartholomew Nonesuch")
    for words in ("strasse, ELOISE", "nonesuch", case[-11:].lower()):
        page = technician.search_cases(words).text
        assert case in page and "1 case," in page
    assert case not in technician.search_cases("eloise smith").text


@pytest.mark.parametrize("text", ['"><script>alert(1)</script>', "=1+1", "+cmd|'/c calc'!A0", "@SUM(1)"])
def test_user_text_is_escaped_in_pages_and_exports(site, administrator, exports, gaze_model, text):
    administrator.submit_form(
        "/accounts", name=text, password="a first password", roles=["technician", "clinician"]
    )
    user = site.create_client().sign_in(text, "a first password")
    user.submit_form(
        "/password", current="a first password", password="my own password", again="my own password"
    )
    user.refresh_csrf()
    model = administrator.submit_form("/models", {"file": ("m", gaze_model.read_bytes())}, name=text)
    form_values = dict.fromkeys(["name", "notes", "given_by", "relationship"], text)
    case = user.open_case(**form_values, model=model.rpartition("/")[2])
    user.submit_form(f"{case}/files", {"files": ("<script>.txt", exports[0].read_bytes())})
    pages = [user.get(path) for path in (case, f"{case}/details", f"{case}/withdraw", "/cases", "/cases/new")]
    user.submit_form(f"{case}/send")
    user.submit_form(f"{user.wait_for_score(case)}/impression", choice="unsure", note=text)
    user.submit_form(f"{case}/{DECISION}", choice="refer", note=text)
    pages += [user.get(case), user.search_cases(text)]
    pages += [user.post_form("/cases/new", **CASE_FORM | {"age": text})]
    pages += [administrator.get(path) for path in ("/accounts", "/models", model, "/log")]
    pages += [administrator.get("/log", params={"case": text, "account": text})]
    for page in pages:
        assert escape(text) in page.text, page.url
        assert page.text.lower().count("<script") == 1, page.url

    escaped_text, row = text if text.startswith('"') else f"'{text}", user.read_export_row(case)
    for column in ("name", "notes", "model", "consent_by", "decision_by", "decision_note"):
        assert row[column] == escaped_text
    cells = [cell for line in csv.reader(io.StringIO(administrator.get("/log.csv").text)) for cell in line]
    assert escaped_text in cells and not any(cell.startswith(("=", "+", "@")) for cell in cells)


def test_invalid_model_is_rejected_and_retired_model_is_hidden(site, administrator, technician, gaze_model):
    content, files = gaze_model.read_bytes(), set(site.app_state.store.model_directory.iterdir())
    assert get_error_message(administrator.post_form("/models", {"file": ("cut", content[:-9])})).startswith(
        "cut is not"
    )
    assert "already" in get_error_message(
        administrator.post_form("/models", {"file": (gaze_model.name, content)})
    )
    assert set(site.app_state.store.model_directory.iterdir()) == files
    model = administrator.submit_form("/models", {"file": ("short-lived.gazefold", content)})
    assert "short-lived" in technician.get("/cases/new").text
    administrator.submit_form(f"{model}/retired", retired="yes")
    assert "short-lived" not in technician.get("/cases/new").text


def test_renamed_duplicate_upload_does_not_change_score(site, technician, exports, tmp_path):
    (copy := tmp_path / f"copy of {exports[0].name}").write_bytes(exports[0].read_bytes())
    cases = [technician.open_case(exports[0]), technician.open_case(exports[0], copy)]
    alone, together = (
        site.app_state.cases.read_case(technician.wait_for_score(case)[7:]).record.score for case in cases
    )
    assert together.probability == alone.probability is not None


def test_upload_with_sidecars_matches_score_of_original_files(site, technician, administrator, tmp_path):
    def simulate_bids_study(size, seed):
        simulation = gazefold.Simulation(size, size, effect=4, stimuli=2, trial_ms=3000, seed=seed)
        return gazefold.simulate_study(tmp_path / str(seed), simulation, "bids")

    gazefold.train(simulate_bids_study(8, 0), "features", path := tmp_path / "bids.gazefold")
    model = administrator.submit_form("/models", {"file": (path.name, path.read_bytes())}).rpartition("/")[2]
    root = simulate_bids_study(1, 5).parent / "exports"
    expected = score_participant(load_model(path), list(root.glob("sub-P001/*/*_physio.tsv.gz")))
    files = [*root.glob("sub-P001/*/*"), *root.glob("*.json")]
    with zipfile.ZipFile(archive := tmp_path / "recording.zip", "w") as file:
        for member in files:
            file.write(member, member.relative_to(root))
    for paths in (files, [archive]):
        case = technician.open_case(*paths, model=model)
        score = site.app_state.cases.read_case(technician.wait_for_score(case)[7:]).record.score
        assert score.refusals == [] and score.probability == expected.probability
        assert score.participant_ids == ["sub-P001"] and score.skipped_files == []


def test_stale_details_form_keeps_both_users_edits(site, technician):
    case, form = technician.open_case(name="Stale 1"), CASE_FORM | {"name": "Stale 1"}
    version = technician.read_version(f"{case}/details")
    technician.submit_form(f"{case}/details", **form | {"name": "Stale 2"})
    response = technician.post_form(f"{case}/details", **form | {"notes": "My edit"}, version=version)
    assert response.status_code == 409 and 'value="Stale 2"' in response.text and ">My edit<" in response.text
    assert site.app_state.cases.read_case(case[7:]).record.child.notes == CASE_FORM["notes"]


@pytest.mark.parametrize(("classes", "message"), [(["a", "b", "c"], "3 classes"), ([], "continuous outcome")])
def test_model_without_two_classes_is_rejected(administrator, gaze_model, monkeypatch, classes, message):
    model = load_model(gaze_model)
    model = replace(
        model, card=model.card.model_copy(update={"classes": classes, "outcome": None if classes else "ADOS"})
    )
    monkeypatch.setattr(models, "load_model", lambda _: model)
    assert message in get_error_message(administrator.post_form("/models", {"file": ("other", b"content")}))


def test_model_with_participant_data_is_rejected(administrator, gaze_model, monkeypatch):
    model = load_model(gaze_model)
    model = replace(model, card=model.card.model_copy(update={"has_participant_data": True}))
    monkeypatch.setattr(models, "load_model", lambda _: model)
    response = administrator.post_form("/models", {"file": ("other", b"content")})
    assert "stores models unencrypted" in get_error_message(response)


@pytest.mark.parametrize("conclusion", ["not-above-chance", "not-shown-to-add", "adds", "unchecked"])
def test_only_added_value_is_shown_as_favorable(gaze_model, conclusion):
    page = render_template(
        "card.html", card=load_model(gaze_model).card.model_copy(update={"conclusion": conclusion})
    )
    assert ('class="summary"' in page) == (conclusion == "adds") != ('class="caution"' in page)


def test_page_number_is_clamped(technician):
    for number in range(PAGE_SIZE + 1):
        technician.open_case(name=f"Paged {number}")
    page = technician.get(technician.submit_form("/search", words="paged"), params={"page": 9}).text
    assert "Page 2 of 2" in page and "Paged 0" in page
