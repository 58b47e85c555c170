"""The audit log and its export. They show no participant data."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import or_, select

from gazefold.review_app.store import Store
from gazefold.review_app.tables import LogEntry
from gazefold.review_app.web.csv_export import build_csv_response
from gazefold.review_app.web.labels import format_timestamp
from gazefold.review_app.web.request_context import Administrator

router = APIRouter()

_SELECT_LOG = select(*LogEntry.__table__.columns)
_PAGE_SIZE = 50
_MAX_ROW_ID = 2**63 - 1
_EXPORT_BATCH_SIZE = 2000
# The prefixes of the actions in each category.
ACTION_CATEGORIES = {
    "Sign-ins and sign-outs": ["signed "],
    "Wrong passwords and lockouts": ["failed a password", "was refused a password"],
    "Refused requests": ["was refused GET", "was refused POST"],
    "Account changes": [
        "added the account",
        "set the roles",
        "changed the password",
        "reset ",
        "confirmed and reset",
    ],
    "Model changes": ["added the model", "retired ", "brought back "],
    "Intake and scoring": ["recorded consent", "uploaded ", "removed ", "sent it", "ran the model"],
    "Corrections": ["changed the details", "reopened ", "confirmed that"],
    "Impressions and decisions": ["recorded an impression", "recorded a decision"],
    "Withdrawals": ["withdrew "],
    "Exports": ["exported "],
    "Backups": ["made a backup", "restored a backup"],
    "Page views": ["viewed "],
}


@router.get("/log")
async def show_log(
    context: Administrator,
    account: str = "",
    action: str = "",
    case: str = "",
    before: Annotated[int, Query(ge=0, le=_MAX_ROW_ID)] = _MAX_ROW_ID,
) -> Response:
    query = _SELECT_LOG.where(LogEntry.id < before).order_by(LogEntry.id.desc()).limit(_PAGE_SIZE + 1)
    if prefixes := ACTION_CATEGORIES.get(action):
        query = query.where(or_(*(LogEntry.action.like(f"{prefix}%") for prefix in prefixes)))
    if case := case.strip().upper():
        query = query.where(LogEntry.case_id == case)
    # Two queries, because with OR SQLite would sort all entries of the account.
    queries = (
        [query.where(column == account) for column in (LogEntry.account, LogEntry.target_account)]
        if account
        else [query]
    )
    entries = sorted(
        {entry for query in queries for entry in context.app_state.store.execute_statement(query)},
        key=lambda entry: -entry.id,
    )
    return context.render_page(
        "log.html",
        "the log",
        entries=entries[:_PAGE_SIZE],
        older=entries[_PAGE_SIZE - 1].id if len(entries) > _PAGE_SIZE else None,
        filters={"account": account, "action": action, "case": case},
        accounts=context.app_state.accounts.list_accounts(),
        categories=ACTION_CATEGORIES,
    )


@router.get("/log.csv")
async def export_log(context: Administrator) -> Response:
    context.write_log("exported the log")
    columns = ["time", "account", "address", "action", "case", "target_account"]
    return await run_in_threadpool(
        build_csv_response,
        "log.csv",
        columns,
        _iter_log_rows(context.app_state.store),
        ["account", "target_account"],
    )


def _iter_log_rows(store: Store) -> Iterator[tuple[str, ...]]:
    """Query in batches, so that the export does not hold the database lock for long."""
    last_id = 0
    query = _SELECT_LOG.order_by(LogEntry.id).limit(_EXPORT_BATCH_SIZE)
    while lines := store.execute_statement(query.where(LogEntry.id > last_id)):
        yield from (
            (
                format_timestamp(entry.at),
                entry.account,
                entry.address,
                entry.action,
                entry.case_id,
                entry.target_account,
            )
            for entry in lines
        )
        last_id = lines[-1].id
