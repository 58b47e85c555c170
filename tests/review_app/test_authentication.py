import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from review_builders import (
    PASSWORD,
    AppClient,
    add_account,
    get_error_message,
    read_all_bytes,
    run_server_thread,
)

import gazefold
from gazefold.review_app import accounts
from gazefold.review_app.web.request_context import SESSION_COOKIE


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(offset_s=0, time=lambda: time.time() + clock.offset_s)
    monkeypatch.setattr(accounts, "time", clock)
    return clock


def _is_signed_in(user):
    return user.get("/password").status_code == 200


def test_first_account_requires_setup_code(tmp_path):
    with run_server_thread(tmp_path / "data", tmp_path / "key") as site:
        user, code = site.create_client(), site.app_state.setup_code
        assert site.app_state.accounts.list_accounts() == [] and code not in user.get("/setup").text
        user.csrf = site.app_state.store.key.sign_text(f"csrf {user.cookies[SESSION_COOKIE]}")
        form = {"name": "Ada", "password": PASSWORD, "again": PASSWORD}
        assert user.post_form("/setup", **form, code="guess").status_code == 403
        short = form | {"password": "short", "again": "short"}
        assert "at least 12" in get_error_message(user.post_form("/setup", **short, code=code))
        user.submit_form("/setup", **form, code=code)
        (account,) = site.app_state.accounts.list_accounts()
        assert account.roles == ["administrator"] and account.password_hash.startswith("$argon2id$")
        stored = read_all_bytes(site.data_directory)
        assert PASSWORD.encode() not in stored and user.cookies[SESSION_COOKIE].encode() not in stored


def test_sign_in_rotates_cookie_and_sign_out_revokes_it(site):
    user = site.create_client()
    before = user.cookies[SESSION_COOKIE]
    cookie = user.post_form("/login", name=" Clinician", password=PASSWORD).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and before not in cookie
    user.refresh_csrf()
    with closing(AppClient(user.base_url, user.cookies[SESSION_COOKIE])) as copied:
        assert _is_signed_in(copied)
        user.submit_form("/logout")
        assert not _is_signed_in(copied)


def test_session_expires_after_idle_timeout_and_lifetime(site, clock):
    idle, busy = site.create_client("clinician"), site.create_client("clinician")
    while (clock.offset_s + accounts.IDLE_TIMEOUT_S) < accounts.SESSION_LIFETIME_S:
        clock.offset_s += accounts.IDLE_TIMEOUT_S - 300
        assert _is_signed_in(busy)
        if accounts.IDLE_TIMEOUT_S < clock.offset_s < 2 * accounts.IDLE_TIMEOUT_S:
            assert not _is_signed_in(idle)
    clock.offset_s = accounts.SESSION_LIFETIME_S + 1
    assert not _is_signed_in(busy)


@pytest.mark.parametrize("name", ["guessed at", "no such account"])
def test_rate_limit_holds_under_concurrent_attempts(site, clock, name):
    if exists := name == "guessed at":
        add_account(site.app_state, name, "clinician")
    user = site.create_client()
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: user.post_form("/login", name=name, password="wrong"), range(8)))
    assert sorted(response.status_code for response in responses) == [400] * 5 + [429] * 3
    assert user.post_form("/login", name=name.upper(), password=PASSWORD).status_code == 429
    clock.offset_s = accounts.LOCKOUT_S + 1
    assert user.post_form("/login", name=name, password=PASSWORD).status_code == (303 if exists else 400)
    assert exists or name.encode() not in read_all_bytes(site.data_directory)


def test_rate_limit_applies_per_address(site):
    for number in range(accounts.MAX_ATTEMPTS_PER_ADDRESS + 1):
        with pytest.raises(gazefold.InputError) as error:
            site.app_state.accounts.verify_password(f"name {number}", "wrong", "an address")
        assert ("Too many" in str(error.value)) == (number == accounts.MAX_ATTEMPTS_PER_ADDRESS)


def test_password_reset_revokes_sessions_and_forces_change(site):
    add_account(site.app_state, "forgetful", "clinician")
    existing_client = site.create_client("forgetful")
    password = gazefold.reset_review_password("forgetful", site.data_directory, site.key_file)
    assert not _is_signed_in(existing_client)
    user = site.create_client().sign_in("forgetful", password)
    assert user.get("/queue").headers["location"] == "/password?next=%2Fqueue"
    assert "wrong" in get_error_message(
        user.post_form("/password", current="no", password=PASSWORD, again=PASSWORD)
    )
    user.submit_form("/password", current=password, password=PASSWORD, again=PASSWORD)
    assert user.get("/queue").status_code == 200


def test_account_without_roles_is_disabled_and_administrator_cannot_demote_self(site, administrator):
    add_account(site.app_state, "leaver", "clinician")
    user, find_account = site.create_client("leaver"), site.app_state.accounts.find_account
    administrator.submit_form(f"/accounts/{find_account('leaver').id}/roles")
    assert not _is_signed_in(user)
    assert site.create_client().post_form("/login", name="leaver", password=PASSWORD).status_code == 400
    assert "your own" in get_error_message(
        administrator.post_form(f"/accounts/{find_account('administrator').id}/roles")
    )


def test_host_header_must_be_loopback_without_tls(clinician):
    assert clinician.get("/login", headers={"Host": "rebound.example"}).status_code == 400
    assert clinician.get("/login", headers={"Host": "localhost:8000"}).status_code in (200, 303)


@pytest.mark.parametrize(
    ("url", "expected"),
    [("/flagged?page=2", "/flagged?page=2"), *((url, "/") for url in ("//a.example", "/\\a.example", "x:y"))],
)
def test_sign_in_returns_only_to_local_page(site, url, expected):
    path = f"/login?{urlencode({'next': url})}"
    assert site.create_client().submit_form(path, name="clinician", password=PASSWORD) == expected


def test_administrator_sees_lockout_and_actions_on_account(site, administrator):
    add_account(site.app_state, "locked", "clinician")
    user = site.create_client()
    for _ in range(accounts.MAX_ATTEMPTS_PER_NAME):
        assert "<strong>locked</strong> is locked out" not in administrator.get("/accounts").text
        user.post_form("/login", name="locked", password="wrong")
    assert "<strong>locked</strong> is locked out" in administrator.get("/accounts").text
    administrator.submit_form(
        f"/accounts/{site.app_state.accounts.find_account('locked').id}/password", password=PASSWORD
    )
    page = administrator.get("/accounts").text
    assert "has a new one-time password" in page and "<strong>locked</strong>" not in page
    log = administrator.get("/log", params={"account": "locked"}).text
    assert "reset the password" in log and "failed a password check" in log
    log = administrator.get("/log", params={"account": "locked", "action": "Account changes"}).text
    assert "reset the password" in log and "failed a password check" not in log
