"""Format 1: accounts, models, cases and the log."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _make_column(name: str, column_type: Any, *constraints: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, column_type, *constraints, nullable=False, **options)


def upgrade() -> None:
    op.create_table(
        "settings", _make_column("name", sa.String, primary_key=True), _make_column("value", sa.String)
    )
    op.create_table(
        "accounts",
        _make_column("id", sa.Integer, primary_key=True),
        _make_column("name", sa.String),
        _make_column("folded_name", sa.String, unique=True),
        _make_column("roles", sa.JSON),
        _make_column("password_hash", sa.String),
        _make_column("must_change_password", sa.Boolean),
    )
    op.create_table(
        "logins",
        _make_column("token_hash", sa.String, primary_key=True),
        _make_column("account_id", sa.Integer, sa.ForeignKey("accounts.id")),
        _make_column("started_at", sa.Double),
        _make_column("seen_at", sa.Double),
    )
    op.create_table(
        "login_attempts",
        _make_column("id", sa.Integer, primary_key=True),
        _make_column("name_hash", sa.String),
        _make_column("address", sa.String),
        _make_column("at", sa.Double),
    )
    op.create_table(
        "models",
        _make_column("id", sa.Integer, primary_key=True),
        _make_column("name", sa.String, unique=True),
        _make_column("file", sa.String),
        _make_column("card", sa.JSON),
        _make_column("added_at", sa.Double),
        _make_column("retired", sa.Boolean),
    )
    op.create_table(
        "cases",
        _make_column("id", sa.String, primary_key=True),
        _make_column("model_id", sa.Integer, sa.ForeignKey("models.id")),
        _make_column("status", sa.String),
        _make_column("flagged", sa.Boolean),
        _make_column("opened_at", sa.Double),
        _make_column("record", sa.LargeBinary),
    )
    op.create_table(
        "log",
        _make_column("id", sa.Integer, primary_key=True),
        _make_column("at", sa.Double),
        _make_column("account", sa.String, index=True),
        _make_column("address", sa.String),
        _make_column("action", sa.String),
        sa.Column("case_id", sa.String, sa.ForeignKey("cases.id"), index=True),
    )
