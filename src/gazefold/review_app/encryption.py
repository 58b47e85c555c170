"""Encryption at rest, with AES-256-GCM. The byte layout is part of the storage format."""

import hmac
import os
import secrets
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from gazefold.exceptions import InputError

KEY_BYTES = 32
_NONCE_BYTES, _TAG_BYTES = 12, 16
_CHUNK_BYTES = 1 << 20


class EncryptionKey:
    """`associated_data` binds a ciphertext to its location, so that a moved ciphertext fails to decrypt."""

    def __init__(self, secret: bytes) -> None:
        self._cipher = AESGCM(secret)
        self._signing_key = hmac.digest(secret, b"signing", "sha256")

    def encrypt_bytes(self, content: bytes, associated_data: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, content, associated_data.encode())

    def decrypt_bytes(self, ciphertext: bytes, associated_data: str) -> bytes:
        if len(ciphertext) < _NONCE_BYTES + _TAG_BYTES:
            raise InvalidTag
        return self._cipher.decrypt(
            ciphertext[:_NONCE_BYTES], ciphertext[_NONCE_BYTES:], associated_data.encode()
        )

    def sign_text(self, text: str) -> str:
        return hmac.digest(self._signing_key, text.encode(), "sha256").hex()

    def decrypt_file(self, path: Path) -> Iterator[bytes]:
        """Yield the plaintext chunks of a file from `EncryptedFileWriter`."""
        encrypted_chunk_bytes = _NONCE_BYTES + _CHUNK_BYTES + _TAG_BYTES
        with path.open("rb") as file:
            for index in count():
                chunk = file.read(encrypted_chunk_bytes)
                yield self.decrypt_bytes(chunk, f"{path.name} {index}")
                if len(chunk) < encrypted_chunk_bytes:
                    return


class EncryptedFileWriter:
    """Encrypts in chunks. The last chunk is always partial, so truncation at a chunk boundary is detected."""

    def __init__(self, path: Path, key: EncryptionKey) -> None:
        self.path, self._key = path, key
        self._file = path.open("xb")
        self._buffer = bytearray()
        self._chunk_indices = count()

    def write(self, content: bytes) -> None:
        self._buffer += content
        while len(self._buffer) >= _CHUNK_BYTES:
            self._write_chunk()

    def _write_chunk(self) -> None:
        associated_data = f"{self.path.name} {next(self._chunk_indices)}"
        self._file.write(self._key.encrypt_bytes(bytes(self._buffer[:_CHUNK_BYTES]), associated_data))
        del self._buffer[:_CHUNK_BYTES]

    def finish(self) -> None:
        self._write_chunk()
        self._file.close()
        flush_to_disk(self.path)

    def discard(self) -> None:
        self._file.close()
        self.path.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    """Synchronize a file and, on POSIX, its directory entry. Windows journals directory entries."""
    targets = [(path, os.O_RDWR)] if path.is_file() else []
    if os.name == "posix":
        targets.append((path.parent, os.O_RDONLY))
    for target, mode in targets:
        descriptor = os.open(target, mode)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_private_file(path: Path, content: bytes) -> None:
    """Create a file that only its owner can read."""
    path.touch(mode=0o600, exist_ok=False)
    path.write_bytes(content)
    flush_to_disk(path)


def shred_file(path: Path) -> None:
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    flush_to_disk(path)
    path.unlink()


def create_key_file(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private_file(path, secrets.token_hex(KEY_BYTES).encode() + b"\n")


def read_key_file(path: Path) -> EncryptionKey:
    try:
        secret = bytes.fromhex(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(
            f"The key file {path} does not exist. Pass the key of this data directory as --key."
        ) from None
    except ValueError:
        secret = b""
    if len(secret) != KEY_BYTES:
        raise InputError(f"{path} is not a key file: expected {2 * KEY_BYTES} hexadecimal digits.")
    return EncryptionKey(secret)
