"""Format 2: unconfirmed accounts, the target of a log entry, a card's conclusion, and no plaintext flag."""

import re

import sqlalchemy as sa
from alembic import op

lazy from gazefold.persistence.migration import migrate_format_1_card

revision = "2"
down_revision = "1"

# The actions of format 1 that name an account.
_ACCOUNT_ACTION = re.compile(
    r'(?:added the account|viewed the account|set the roles of|(?:changed|reset) the password of) "(.*)"[^"]*'
)


def upgrade() -> None:
    op.add_column(
        "accounts", sa.Column("needs_confirmation", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.execute("ALTER TABLE cases DROP COLUMN flagged")
    op.add_column("log", sa.Column("target_account", sa.String, index=True))
    connection = op.get_bind()
    for entry_id, action in connection.execute(
        sa.text("SELECT id, action FROM log WHERE case_id IS NULL")
    ).all():
        if match := _ACCOUNT_ACTION.fullmatch(action):
            connection.execute(
                sa.text("UPDATE log SET target_account = :name WHERE id = :id"),
                {"name": match[1], "id": entry_id},
            )
    models = sa.table("models", sa.column("id"), sa.column("card", sa.JSON))
    for model_id, card in connection.execute(sa.select(models)).all():
        connection.execute(
            models.update().where(models.c.id == model_id).values(card=migrate_format_1_card(card))
        )
