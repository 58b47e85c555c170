from pathlib import Path
from typing import Annotated, Any

import typer

import gazefold
from gazefold.exceptions import InputError
lazy from gazefold.review_app.accounts import CONFIRMATION_INSTRUCTIONS


def _make_file_option(help_text: str) -> Any:
    return typer.Option(metavar="FILE", help=help_text)


def serve(
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Data directory. Default: in your user data directory.")
    ] = None,
    key: Annotated[
        Path | None, _make_file_option("Encryption key. Default: in your user config directory.")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Non-loopback needs TLS.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="0 selects a free port.")] = 8000,
    tls_cert: Annotated[Path | None, _make_file_option("The TLS certificate, as PEM.")] = None,
    tls_key: Annotated[Path | None, _make_file_option("The certificate's private key, as PEM.")] = None,
    backup: Annotated[Path | None, _make_file_option("Write a backup, without the key, and exit.")] = None,
    restore: Annotated[
        Path | None, _make_file_option("Extract a backup to a new data directory, and exit.")
    ] = None,
    reset_password: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print a one-time password for an account, and exit.")
    ] = None,
) -> None:
    """Start the review app: consent, upload, a clinician's review and withdrawal."""
    if sum(option is not None for option in (backup, restore, reset_password)) > 1:
        raise InputError("--backup, --restore and --reset-password are mutually exclusive.")
    if backup:
        gazefold.backup_review(backup, data, key)
        print(f"Wrote {backup}. It cannot be read without the key file: store a copy of the key separately.")
    elif restore:
        gazefold.restore_review(restore, data, key)
        print("Restored. Withdraw again any case that was withdrawn after this backup was made.")
        print(CONFIRMATION_INSTRUCTIONS)
    elif reset_password is not None:
        print(f"One-time password: {gazefold.reset_review_password(reset_password, data, key)}")
    else:
        gazefold.serve(data, key, host=host, port=port, tls_cert=tls_cert, tls_key=tls_key)
