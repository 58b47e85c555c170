"""Every route, for each role and for an anonymous client."""

import io
import itertools

import pytest
from PIL import Image
from review_builders import CASE_FORM, PASSWORD, TEST_ACTOR, add_account, get_error_message, wait_until
from sqlalchemy import func, select

from gazefold.review_app.tables import LogEntry, Status
from gazefold.review_app.web.app import ROUTERS
from gazefold.review_app.web.audit_log import ACTION_CATEGORIES

TECHNICIAN, CLINICIAN, ADMINISTRATOR, ANONYMOUS = "technician", "clinician", "administrator", None
STAFF, PUBLIC = {TECHNICIAN, CLINICIAN, ADMINISTRATOR}, {TECHNICIAN, CLINICIAN, ADMINISTRATOR, ANONYMOUS}
ALLOWED_ROLES = {
    "GET /static/app.css": PUBLIC,
    "GET /static/{name}.js": PUBLIC,
    "GET /setup": PUBLIC,
    "POST /setup": set(),
    "GET /login": PUBLIC,
    "POST /login": PUBLIC,
    "POST /logout": STAFF,
    "GET /": STAFF,
    "GET /password": STAFF,
    "POST /password": STAFF,
    "GET /models": STAFF,
    "GET /models/{model_id}": STAFF,
    "POST /models": {ADMINISTRATOR},
    "POST /models/{model_id}/retired": {ADMINISTRATOR},
    "GET /accounts": {ADMINISTRATOR},
    "POST /accounts": {ADMINISTRATOR},
    "GET /accounts/{account_id}": {ADMINISTRATOR},
    "POST /accounts/{account_id}/roles": {ADMINISTRATOR},
    "POST /accounts/{account_id}/password": {ADMINISTRATOR},
    "GET /log": {ADMINISTRATOR},
    "GET /log.csv": {ADMINISTRATOR},
    "GET /queue": {CLINICIAN},
    "GET /flagged": {CLINICIAN},
    "GET /cases.csv": {CLINICIAN},
    "GET /cases": {TECHNICIAN, CLINICIAN},
    "POST /search": {TECHNICIAN, CLINICIAN},
    "GET /search/{search_id}": {TECHNICIAN, CLINICIAN},
    "POST /cases/{case_id}/confirm": {TECHNICIAN},
    "GET /cases/new": {TECHNICIAN},
    "POST /cases/new": {TECHNICIAN},
    "GET /cases/{case_id}": {TECHNICIAN, CLINICIAN},
    "GET /cases/{case_id}/details": {TECHNICIAN},
    "POST /cases/{case_id}/details": {TECHNICIAN},
    "POST /cases/{case_id}/files": {TECHNICIAN},
    "GET /cases/{case_id}/files/{file}": {TECHNICIAN, CLINICIAN},
    "POST /cases/{case_id}/files/{file}/remove": {TECHNICIAN},
    "POST /cases/{case_id}/send": {TECHNICIAN},
    "POST /cases/{case_id}/reopen": {TECHNICIAN},
    "POST /cases/{case_id}/impression": {CLINICIAN},
    "POST /cases/{case_id}/decision": {CLINICIAN},
    "GET /cases/{case_id}/withdraw": {TECHNICIAN, CLINICIAN},
    "POST /cases/{case_id}/withdraw": {TECHNICIAN, CLINICIAN},
    "GET /withdrawn": {TECHNICIAN, CLINICIAN},
}
# Static files and redirects. A search is logged with its results.
UNLOGGED = {
    "GET /static/app.css",
    "GET /static/{name}.js",
    "GET /",
    "GET /setup",
    "GET /login",
    "POST /search",
}
_counter = itertools.count()


def test_permission_table_covers_every_route(administrator):
    routes = {f"{method} {r.path}" for router in ROUTERS for r in router.routes for method in r.methods}
    assert routes == ALLOWED_ROLES.keys()
    for path in ("/docs", "/redoc", "/openapi.json"):
        assert administrator.get(path).status_code == 404


@pytest.fixture
def request_for(site, technician, clinician, gaze_model):
    """Build a request that succeeds for an authorized role, on a new case and a new account."""

    def build_request(route, role):
        method, path = route.split()
        name, last_segment = f"walker {next(_counter)}", path.rpartition("/")[2]
        add_account(site.app_state, name, role or TECHNICIAN)
        user, ids = site.create_client(role and name), {"model_id": 1, "name": "app", "search_id": "expired"}
        if "{search_id}" in path and role in (TECHNICIAN, CLINICIAN):
            ids["search_id"] = user.submit_form("/search", words="").rpartition("/")[2]
        if "{account_id}" in path:
            add_account(site.app_state, f"{name} target", TECHNICIAN)
            ids["account_id"] = site.app_state.accounts.find_account(f"{name} target").id
        if "{case_id}" in path:
            case = technician.open_case(name=f"{CASE_FORM['name']} {name}")
            Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
            technician.submit_form(f"{case}/files", {"files": ("a.png", picture.getvalue())})
            ids["case_id"] = case.rpartition("/")[2]
            ids["file"] = site.app_state.cases.read_case(ids["case_id"]).record.uploads[0].file
            if last_segment in ("reopen", "impression", "decision"):
                technician.submit_form(f"{case}/send")
                technician.wait_for_score(case)
            if last_segment == "confirm":
                with site.app_state.cases.update_case(ids["case_id"], TEST_ACTOR, "ran the model") as stored:
                    stored.status = Status.UNCONFIRMED
            if last_segment == "decision":
                (user if role == CLINICIAN else clinician).submit_form(f"{case}/impression", choice="unsure")
        fields = CASE_FORM | {"name": f"{name} new", "roles": TECHNICIAN, "sure": "yes"}
        fields |= {"current": PASSWORD, "password": "another password", "again": "another password"}
        fields |= {
            "code": site.app_state.setup_code,
            "choice": "refer" if last_segment == "decision" else "unsure",
        }
        files = None
        if last_segment == "login":
            fields = {"name": name, "password": PASSWORD}
        elif last_segment in ("files", "models"):
            fields, files = {"name": name}, {"files": ("b.csv", gaze_model.read_bytes())}

        url = path.format(**ids) + ("?point=balanced" if last_segment == "decision" else "")
        fields["version"] = user.read_version(url) if method == "POST" else ""

        def send_request(csrf, **overrides):
            if method == "GET":
                return user.get(url)
            return user.post_form(url, files, **fields | overrides, csrf=csrf)

        return user, send_request

    return build_request


def _get_last_log_time(site):
    with site.app_state.store.open_transaction() as db:
        return db.scalar(select(func.max(LogEntry.at)))


def _read_stored_state(site):
    """Return all state that a request can modify, except the log."""
    with site.app_state.store.open_transaction() as db:
        query = db.connection().exec_driver_sql
        tables = [query(f"SELECT * FROM {name}").all() for name in ("accounts", "models", "cases")]
    return tables, set(site.app_state.store.model_directory.iterdir())


@pytest.mark.parametrize("role", [TECHNICIAN, CLINICIAN, ADMINISTRATOR, ANONYMOUS])
def test_each_route_enforces_roles_and_csrf_and_is_logged(site, request_for, role, clinician):
    for route, allowed in ALLOWED_ROLES.items():
        user, send_request = request_for(route, role)
        wait_until(lambda: all(entry.status != "scoring" for entry in site.app_state.cases.list_summaries()))
        before = _read_stored_state(site)
        if role in allowed and route.startswith("POST"):
            for invalid_token in ("", clinician.csrf):
                assert send_request(invalid_token).status_code == 403, route
            # Each form that changes a stored object requires its version.
            if "_id}" in route:
                assert send_request(user.csrf, version="stale").status_code == 409, route
            assert _read_stored_state(site) == before, route
        logged_at = _get_last_log_time(site)
        response = send_request(user.csrf)
        assert response.headers["cache-control"] == "no-store", route
        assert "default-src 'none'" in response.headers["content-security-policy"], route
        is_login_redirect = response.headers.get("location", "").startswith("/login")
        if role in allowed:
            assert response.status_code in (200, 303), (route, get_error_message(response))
            assert not is_login_redirect or route == "POST /logout", route
            assert route in UNLOGGED or _get_last_log_time(site) > logged_at, route
        else:
            assert response.status_code == 403 or (role is ANONYMOUS and is_login_redirect), route
            assert CASE_FORM["name"] not in response.text, route
            assert _read_stored_state(site) == before, route
    # Each logged action can be found with the log's filter.
    prefixes = tuple(itertools.chain(*ACTION_CATEGORIES.values()))
    actions = site.app_state.store.execute_statement(select(LogEntry.action).distinct())
    assert [action for (action,) in actions if not action.startswith(prefixes)] == []
