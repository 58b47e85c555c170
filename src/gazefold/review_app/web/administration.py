"""Account management."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.concurrency import run_in_threadpool

from gazefold.exceptions import InputError
from gazefold.review_app.accounts import MIN_PASSWORD_LENGTH
from gazefold.review_app.tables import Account
from gazefold.review_app.web.form_versions import describe_account
from gazefold.review_app.web.request_context import Administrator, RequestContext

router = APIRouter()


@router.get("/accounts")
async def show_accounts(context: Administrator) -> Response:
    return context.render_page(
        "accounts.html",
        "the accounts",
        accounts=context.app_state.accounts.list_accounts(),
        lockouts=context.app_state.accounts.list_lockouts(),
        min_password_length=MIN_PASSWORD_LENGTH,
    )


@router.post("/accounts")
async def add_account(context: Administrator) -> Response:
    name, password, roles = (
        context.get_field("name"),
        context.get_field("password"),
        map(str, context.form.getlist("roles")),
    )
    try:
        await run_in_threadpool(context.app_state.accounts.add_account, name, password, roles, context.actor)
    except InputError as error:
        return await show_accounts(context.attach_error(error))
    return context.confirm_save("/accounts", "The account was added.")


def _get_account(context: RequestContext, account_id: int) -> Account:
    for account in context.app_state.accounts.list_accounts():
        if account.id == account_id:
            return account
    raise HTTPException(404, "There is no such account.")


@router.get("/accounts/{account_id}")
async def show_account(context: Administrator, account_id: int) -> Response:
    account = _get_account(context, account_id)
    return context.render_page(
        "account.html",
        f'the account "{account.name}"',
        target_account=account.name,
        account=account,
        min_password_length=MIN_PASSWORD_LENGTH,
    )


@router.post("/accounts/{account_id}/roles")
async def set_roles(context: Administrator, account_id: int) -> Response:
    account, roles = _get_account(context, account_id), map(str, context.form.getlist("roles"))
    try:
        context.check_version(describe_account(account))
        context.app_state.accounts.set_roles(account, roles, context.actor)
    except InputError as error:
        return await show_account(context.attach_error(error), account_id)
    return context.confirm_save("/accounts", f'The roles of "{account.name}" were saved.')


@router.post("/accounts/{account_id}/password")
async def reset_password(context: Administrator, account_id: int) -> Response:
    account = _get_account(context, account_id)
    try:
        context.check_version(describe_account(account))
        await run_in_threadpool(
            context.app_state.accounts.set_password, account, context.get_field("password"), context.actor
        )
    except InputError as error:
        return await show_account(context.attach_error(error), account_id)
    return context.confirm_save("/accounts", f'"{account.name}" has a new one-time password.')
