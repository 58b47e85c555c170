"""Initial setup, sign-in, sign-out and password changes."""

import hmac
import re

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from gazefold.exceptions import InputError
from gazefold.review_app.accounts import MIN_PASSWORD_LENGTH, generate_token
from gazefold.review_app.store import Actor
from gazefold.review_app.tables import Role
from gazefold.review_app.web.request_context import AnyRole, Authenticated, RequestContext, Unauthenticated

router = APIRouter()


@router.get("/")
async def redirect_to_start_page(context: AnyRole) -> Response:
    if context.has_role(Role.ADMINISTRATOR) and not context.app_state.model_registry.models:
        return context.redirect_to("/models")
    start_page = (
        "/queue"
        if context.has_role(Role.CLINICIAN)
        else "/cases"
        if context.has_role(Role.TECHNICIAN)
        else "/models"
    )
    return context.redirect_to(start_page)


@router.get("/setup")
async def show_setup_form(context: Unauthenticated, code: str = "") -> Response:
    if context.app_state.accounts.list_accounts():
        return context.redirect_to("/")
    is_valid_code = hmac.compare_digest(code.encode(), context.app_state.setup_code.encode())
    return context.render_page(
        "setup.html",
        "the set-up page",
        code=code if is_valid_code else None,
        min_password_length=MIN_PASSWORD_LENGTH,
    )


@router.post("/setup")
async def create_first_account(context: Unauthenticated) -> Response:
    code, name = context.get_field("code"), context.get_field("name")
    if context.app_state.accounts.list_accounts() or not hmac.compare_digest(
        code.encode(), context.app_state.setup_code.encode()
    ):
        raise context.reject_request(403, "Set-up is over, or this is not the link that the server printed.")
    roles = [Role.ADMINISTRATOR, *map(str, context.form.getlist("roles"))]
    try:
        actor = Actor("(set-up)", context.actor.address)
        await run_in_threadpool(
            context.app_state.accounts.add_account,
            name,
            _parse_new_password(context),
            roles,
            actor,
            is_first=True,
        )
    except InputError as error:
        return await show_setup_form(context.attach_error(error), code)
    return context.redirect_to(_sign_in(context, name))


def _parse_new_password(context: RequestContext) -> str:
    if context.get_field("password") != context.get_field("again"):
        raise InputError("The new password and its repeat differ.")
    return context.get_field("password")


def _sign_in(context: RequestContext, name: str) -> str:
    """Start a session, and return the URL to continue at."""
    if account := context.app_state.accounts.find_account(name):
        context.token = context.app_state.accounts.sign_in(account, context.actor.address)
    return _get_return_url(context)


def _get_return_url(context: RequestContext) -> str:
    """Return the page that asked for the sign-in. Only a path on this server is accepted."""
    url = context.request.query_params.get("next", "")
    return url if re.fullmatch(r"/\w[\w/?=&%+.-]*", url) else "/"


@router.get("/login")
async def show_login_form(context: Unauthenticated) -> Response:
    if context.account:
        return context.redirect_to(_get_return_url(context))
    if not (accounts := context.app_state.accounts.list_accounts()):
        return context.redirect_to("/setup")
    is_restored = any(account.needs_confirmation and account.roles for account in accounts)
    return context.render_page("login.html", "the sign-in page", is_restored=is_restored)


@router.post("/login")
async def log_in(context: Unauthenticated) -> Response:
    if context.account:
        context.app_state.accounts.sign_out(context.token, context.actor)
        context.account = None
    name = context.get_field("name")
    try:
        await run_in_threadpool(
            context.app_state.accounts.verify_password,
            name,
            context.get_field("password"),
            context.actor.address,
        )
    except InputError as error:
        return await show_login_form(context.attach_error(error))
    return context.redirect_to(_sign_in(context, name))


@router.post("/logout")
async def log_out(context: Authenticated) -> Response:
    context.app_state.accounts.sign_out(context.token, context.actor)
    context.token = generate_token()
    return context.redirect_to("/login")


@router.get("/password")
async def show_password_form(context: Authenticated) -> Response:
    return context.render_page("password.html", "the password page", min_password_length=MIN_PASSWORD_LENGTH)


@router.post("/password")
async def change_password(context: Authenticated) -> Response:
    accounts, actor = context.app_state.accounts, context.actor
    try:
        if (password := _parse_new_password(context)) == context.get_field("current"):
            raise InputError("The new password is the same as the current one.")
        account = await run_in_threadpool(
            accounts.verify_password, actor.name, context.get_field("current"), actor.address
        )
        await run_in_threadpool(accounts.set_password, account, password, actor, by_owner=True)
    except InputError as error:
        return await show_password_form(context.attach_error(error))
    return context.confirm_save(_sign_in(context, actor.name), "Your password was changed.")
