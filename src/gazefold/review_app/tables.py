"""The database's tables. A change here needs a migration in `migrations/versions`. Times are Unix seconds."""

from enum import StrEnum
from functools import cached_property
from typing import Any

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

lazy from gazefold.persistence.model_card import ModelCard


class Role(StrEnum):
    TECHNICIAN = "technician"
    CLINICIAN = "clinician"
    ADMINISTRATOR = "administrator"


class Status(StrEnum):
    COLLECTING = "collecting"
    SCORING = "scoring"
    # Scored, but a technician must confirm that the data are this child's.
    UNCONFIRMED = "unconfirmed"
    SCORED = "scored"
    REFUSED = "refused"
    IN_REVIEW = "in review"
    DECIDED = "decided"
    # Set before erasure begins, so that a restart can complete it.
    WITHDRAWN = "withdrawn"


class Base(DeclarativeBase):
    pass


class Setting(Base):
    __tablename__ = "settings"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Account(Base):
    __tablename__ = "accounts"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(unique=True)
    # An account without roles cannot sign in.
    roles: Mapped[list[str]] = mapped_column(JSON)
    password_hash: Mapped[str]
    # True while the password is one that an administrator set.
    must_change_password: Mapped[bool]
    # True from a restore until an administrator sets a password. Meanwhile the account cannot sign in.
    needs_confirmation: Mapped[bool] = mapped_column(default=False)

    @property
    def is_enabled(self) -> bool:
        return bool(self.roles) and not self.needs_confirmation


class Login(Base):
    __tablename__ = "logins"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    account_id: Mapped[int] = mapped_column(ForeignKey("accounts.id"))
    started_at: Mapped[float]
    seen_at: Mapped[float]


class LoginAttempt(Base):
    __tablename__ = "login_attempts"

    id: Mapped[int] = mapped_column(primary_key=True)
    # Hashed, because users sometimes enter a password in the name field.
    name_hash: Mapped[str]
    address: Mapped[str]
    at: Mapped[float]


class ModelRow(Base):
    __tablename__ = "models"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    file: Mapped[str]
    card_json: Mapped[dict[str, Any]] = mapped_column("card", JSON)
    added_at: Mapped[float]
    retired: Mapped[bool]

    @cached_property
    def card(self) -> ModelCard:
        return ModelCard.model_validate(self.card_json)


class CaseRow(Base):
    """All personal data are in `record`, encrypted with the case's data key."""

    __tablename__ = "cases"

    id: Mapped[str] = mapped_column(primary_key=True)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    status: Mapped[str]
    opened_at: Mapped[float]
    record: Mapped[bytes]


class LogEntry(Base):
    __tablename__ = "log"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[float]
    account: Mapped[str] = mapped_column(index=True)
    address: Mapped[str]
    action: Mapped[str]
    case_id: Mapped[str | None] = mapped_column(ForeignKey("cases.id"), index=True)
    # The account that the action was applied to.
    target_account: Mapped[str | None] = mapped_column(index=True)
