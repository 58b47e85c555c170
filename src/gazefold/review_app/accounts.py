"""Accounts, passwords, login sessions and rate limiting."""

import hashlib
import secrets
import threading
import time
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import bindparam, delete, select, update

from gazefold.exceptions import InputError, format_quoted_list
from gazefold.review_app.store import Actor, Store
from gazefold.review_app.tables import Account, Login, LoginAttempt, Role

IDLE_TIMEOUT_S, SESSION_LIFETIME_S = 30 * 60, 12 * 3600
LOCKOUT_S, MAX_ATTEMPTS_PER_NAME, MAX_ATTEMPTS_PER_ADDRESS = 15 * 60, 5, 50
MIN_PASSWORD_LENGTH = 12
ANONYMOUS_NAME = "(nobody)"
CONFIRMATION_INSTRUCTIONS = (
    "Every account is disabled after a restore. Enable an administrator with `gazefold serve "
    "--reset-password NAME` and the same --data and --key, then confirm the others on the Accounts page."
)
_MAX_NAME_LENGTH = 60
_ACTIVITY_UPDATE_INTERVAL_S = 10

_hasher = PasswordHasher()
# Limits memory use: each Argon2 computation allocates 64 MiB.
_hash_semaphore = threading.Semaphore(2)
_SELECT_SESSION = (
    select(*Account.__table__.columns, Login.started_at, Login.seen_at)
    .join_from(Account, Login)
    .where(Login.token_hash == bindparam("token_hash"))
)


class TooManyAttemptsError(InputError):
    pass


class Lockout(NamedTuple):
    kind: str
    name: str
    ends_at: float


def _hash_password(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise InputError(f"A password needs at least {MIN_PASSWORD_LENGTH} characters.")
    with _hash_semaphore:
        return _hasher.hash(unicodedata.normalize("NFKC", password))


@cache
def _get_dummy_hash() -> str:
    """Return a hash to verify for unknown names, so that response time does not reveal which names exist."""
    return _hash_password(generate_token())


def _matches_hash(password_hash: str, password: str) -> bool:
    try:
        with _hash_semaphore:
            return _hasher.verify(password_hash, unicodedata.normalize("NFKC", password))
    except VerificationError:
        return False


def generate_token() -> str:
    return secrets.token_urlsafe(32)


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def _filter_roles(roles: Iterable[str]) -> list[str]:
    requested_roles = set(roles)
    return [role.value for role in Role if role in requested_roles]


class AccountRepository:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list_accounts(self) -> list[Account]:
        with self._store.open_transaction() as db:
            return list(db.scalars(select(Account).order_by(Account.folded_name)))

    def find_account(self, name: str) -> Account | None:
        with self._store.open_transaction() as db:
            return db.scalar(select(Account).where(Account.folded_name == _normalize_name(name)))

    def add_account(
        self, name: str, password: str, roles: Iterable[str], actor: Actor, is_first: bool = False
    ) -> None:
        name, roles = " ".join(name.split()), _filter_roles(roles)
        # Parentheses are reserved for system actors in the log, such as "(server)".
        if not 0 < len(name) <= _MAX_NAME_LENGTH or not name.isprintable() or name.startswith("("):
            raise InputError(
                f"A name must have 1 to {_MAX_NAME_LENGTH} printable characters and must not start with '('."
            )
        if not roles:
            raise InputError("Choose at least one role.")
        password_hash = _hash_password(password)
        with self._store.open_transaction() as db:
            if is_first and self.list_accounts():
                raise InputError("The first account already exists.")
            if self.find_account(name):
                raise InputError(f'There is already an account "{name}".')
            db.add(
                Account(
                    name=name,
                    folded_name=_normalize_name(name),
                    roles=roles,
                    password_hash=password_hash,
                    must_change_password=not is_first,
                )
            )
            self._store.write_log(
                actor, f'added the account "{name}" as {", ".join(roles)}', target_account=name
            )

    def set_roles(self, account: Account, roles: Iterable[str], actor: Actor) -> None:
        roles = _filter_roles(roles)
        if account.name == actor.name and Role.ADMINISTRATOR not in roles:
            raise InputError("You cannot give up your own administrator role. Another administrator can.")
        with self._store.open_transaction() as db:
            db.execute(update(Account).where(Account.id == account.id).values(roles=roles))
            if not roles:
                db.execute(delete(Login).where(Login.account_id == account.id))
            self._store.write_log(
                actor,
                f'set the roles of "{account.name}" to {", ".join(roles) or "none"}',
                target_account=account.name,
            )

    def set_password(self, account: Account, password: str, actor: Actor, by_owner: bool = False) -> None:
        """Set the password, end the account's sessions, clear its lockout and confirm it after a restore."""
        values = {
            "password_hash": _hash_password(password),
            "must_change_password": not by_owner,
            "needs_confirmation": False,
        }
        verb = "changed" if by_owner else "confirmed and reset" if account.needs_confirmation else "reset"
        with self._store.open_transaction() as db:
            db.execute(update(Account).where(Account.id == account.id).values(values))
            db.execute(delete(Login).where(Login.account_id == account.id))
            self._clear_attempts(account.name)
            self._store.write_log(
                actor, f'{verb} the password of "{account.name}"', target_account=account.name
            )

    def reset_password(self, name: str, actor: Actor) -> str:
        """Set and return a random password that must be changed at the next sign-in."""
        if (account := self.find_account(name)) is None:
            names = format_quoted_list(account.name for account in self.list_accounts())
            raise InputError(f'There is no account "{name}"; expected {names}.')
        password = "-".join(secrets.token_hex(2) for _ in range(4))
        self.set_password(account, password, actor)
        return password

    def verify_password(self, name: str, password: str, address: str) -> Account:
        account = self.find_account(name)
        actor = Actor(account.name if account else ANONYMOUS_NAME, address)
        if not self._record_attempt(name, address):
            self._store.write_log(actor, "was refused a password check: too many attempts")
            raise TooManyAttemptsError(f"Too many attempts. Try again in {LOCKOUT_S // 60} minutes.")
        is_correct = _matches_hash(account.password_hash if account else _get_dummy_hash(), password)
        if not (account and account.is_enabled and is_correct):
            self._store.write_log(actor, "failed a password check")
            raise InputError("The name or the password is wrong.")
        self._clear_attempts(name)
        return account

    def _hash_name(self, name: str) -> str:
        return self._store.key.sign_text(f"name {_normalize_name(name)}")

    def _record_attempt(self, name: str, address: str) -> bool:
        """Return whether the attempt is allowed. Recording precedes hashing, to limit concurrent attempts."""
        name_hash, now = self._hash_name(name), time.time()
        with self._store.open_transaction() as db:
            db.execute(delete(LoginAttempt).where(LoginAttempt.at < now - LOCKOUT_S))
            attempts = db.query(LoginAttempt)
            if (
                attempts.filter_by(name_hash=name_hash).count() >= MAX_ATTEMPTS_PER_NAME
                or attempts.filter_by(address=address).count() >= MAX_ATTEMPTS_PER_ADDRESS
            ):
                return False
            db.add(LoginAttempt(name_hash=name_hash, address=address, at=now))
            return True

    def list_lockouts(self) -> list[Lockout]:
        """List the accounts and addresses that cannot sign in because of wrong passwords."""
        names = {self._hash_name(account.name): account.name for account in self.list_accounts()}
        times_by_name, times_by_address = defaultdict(list), defaultdict(list)
        query = select(*LoginAttempt.__table__.columns).where(LoginAttempt.at >= time.time() - LOCKOUT_S)
        for attempt in self._store.execute_statement(query):
            times_by_address[attempt.address].append(attempt.at)
            if attempt.name_hash in names:
                times_by_name[names[attempt.name_hash]].append(attempt.at)
        return [
            Lockout(kind, name, sorted(times)[-limit] + LOCKOUT_S)
            for kind, times_by_key, limit in (
                ("account", times_by_name, MAX_ATTEMPTS_PER_NAME),
                ("address", times_by_address, MAX_ATTEMPTS_PER_ADDRESS),
            )
            for name, times in times_by_key.items()
            if len(times) >= limit
        ]

    def _clear_attempts(self, name: str) -> None:
        self._store.execute_statement(
            delete(LoginAttempt).where(LoginAttempt.name_hash == self._hash_name(name))
        )

    def sign_in(self, account: Account, address: str) -> str:
        """Create a session and return its cookie token. Only the token's hash is stored."""
        token, now = generate_token(), time.time()
        with self._store.open_transaction() as db:
            db.execute(delete(Login).where(Login.started_at < now - SESSION_LIFETIME_S))
            db.add(Login(token_hash=_hash_token(token), account_id=account.id, started_at=now, seen_at=now))
            self._store.write_log(Actor(account.name, address), "signed in")
        return token

    def get_session_account(self, token: str) -> Account | None:
        token_hash, now = _hash_token(token), time.time()
        for row in self._store.execute_statement(_SELECT_SESSION, token_hash=token_hash):
            columns = row._asdict()
            started_at, seen_at = columns.pop("started_at"), columns.pop("seen_at")
            account = Account(**columns)
            if account.is_enabled and now <= min(started_at + SESSION_LIFETIME_S, seen_at + IDLE_TIMEOUT_S):
                if now > seen_at + _ACTIVITY_UPDATE_INTERVAL_S:
                    self._store.execute_statement(
                        update(Login).where(Login.token_hash == token_hash).values(seen_at=now)
                    )
                return account
        return None

    def sign_out(self, token: str, actor: Actor) -> None:
        with self._store.open_transaction() as db:
            db.execute(delete(Login).where(Login.token_hash == _hash_token(token)))
            self._store.write_log(actor, "signed out")
