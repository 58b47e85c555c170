"""The review app: consent, upload, a clinician's review and withdrawal, one case at a time."""

from gazefold.exceptions import require_extra

require_extra(
    "review",
    "alembic",
    "anyascii",
    "argon2",
    "cryptography",
    "fastapi",
    "filelock",
    "python_multipart",
    "uvicorn",
)
