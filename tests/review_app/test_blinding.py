"""Every route, for a clinician without an impression, while the score and the colleagues' judgements vary."""

import io
import re

import pytest
from PIL import Image
from review_builders import TEST_ACTOR, add_account

from gazefold.review_app.records import Judgement, Review, ScoringResult
from gazefold.review_app.tables import Status
from gazefold.review_app.web.app import ROUTERS

# The score, a colleague's impression and decision, and an impression from before a reopening.
VARIANTS = [
    (0.96, None, None, None),
    (0.04, None, None, None),
    (0.96, "no concern", None, None),
    (0.96, "concern", "refer", "unsure"),
    (0.04, "unsure", "refer", None),
]


def _apply_variant(site, case_id, probability, *choices):
    impressions, decisions, earlier_impressions = (
        [Judgement(by="colleague", at=0, choice=choice, note=choice, point="balanced", threshold=0.5)]
        if choice
        else []
        for choice in choices
    )
    with site.app_state.cases.update_case(case_id, TEST_ACTOR, "ran the model") as case:
        result = ScoringResult(refusals=[], probability=probability, score_html=f"Score {probability}")
        (file := case.create_file()).write(result.model_dump_json().encode())
        file.finish()
        record = case.record
        record.score.file, record.score.probability = file.path.name, probability
        record.impressions, record.decisions = impressions, decisions
        record.earlier_reviews = [Review(impressions=earlier_impressions)] if earlier_impressions else []
        case.status = Status.DECIDED if decisions else Status.IN_REVIEW if impressions else Status.SCORED


def _request_every_route(user, ids):
    """Forms are sent empty and with a stale version, so that they are answered but change nothing."""
    responses = {}
    for route in (route for router in ROUTERS for route in router.routes if route.path != "/logout"):
        (method,) = route.methods
        url = f"{route.path.format(**ids)}?point=balanced"
        if method == "GET":
            response = user.get(url)
        elif route.path not in ("/login", "/password"):
            files = {"files": ("a.csv", b"1")} if route.path.endswith("/files") else None
            response = user.post_form(url, files, version="stale")
        else:
            continue
        headers = {name: value for name, value in response.headers.items() if name != "date"}
        responses[method, route.path] = (
            response.status_code,
            re.sub(r"/search/\w+", "", str(headers)),
            response.content,
        )
    return responses


@pytest.mark.parametrize("roles", [["clinician"], ["clinician", "technician"]], ids="+".join)
def test_responses_depend_on_neither_score_nor_judgements(site, technician, exports, roles):
    add_account(site.app_state, name := f"blind {'+'.join(roles)}", *roles)
    user, case = (
        site.create_client(name),
        technician.wait_for_score(technician.open_case(exports[0], name=name)),
    )
    with site.app_state.cases.update_case(case[7:], TEST_ACTOR, "uploaded files") as stored:
        Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
        (file := stored.create_file()).write(picture.getvalue())
        file.finish()
        stored.record.uploads.append(
            stored.record.uploads[0].model_copy(update={"file": file.path.name, "name": "a.png"})
        )
    ids = {"case_id": case[7:], "file": file.path.name, "model_id": 1, "account_id": 1, "name": "app"}
    ids["search_id"] = user.submit_form("/search", words=name).rpartition("/")[2]

    def collect_responses(variant):
        _apply_variant(site, case[7:], *variant)
        return _request_every_route(user, ids)

    expected = collect_responses(VARIANTS[0])
    for path in ("/cases", "/cases.csv", "/search/{search_id}", "/cases/{case_id}"):
        assert case[7:].encode() in expected["GET", path][2]
    for variant in VARIANTS[1:]:
        assert [
            route for route, value in collect_responses(variant).items() if value != expected[route]
        ] == []

    if "technician" in roles:
        assert "until a clinician has seen a score" in user.post_form(f"{case}/reopen").text

    # The same comparison does detect the difference after an impression.
    user.submit_form(f"{case}/impression", choice="unsure")
    responses = _request_every_route(user, ids)
    for path in ("/flagged", "/cases", "/cases.csv", "/search/{search_id}", "/cases/{case_id}"):
        assert responses["GET", path] != expected["GET", path]
