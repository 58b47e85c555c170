"""The `init` workflow."""

import logging
from dataclasses import dataclass
from pathlib import Path

from gazefold.exceptions import InputError
from gazefold.io.discovery.study_file import propose_study
from gazefold.io.discovery.toml_text import FILL_IN

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Proposal:
    """Result of `init`. It is path-like, so it can be passed wherever a study file's path can.

    Attributes
    ----------
    path : pathlib.Path
        The study file that was written.
    findings : list of str
        Sentences that state what was inferred and what remains to be filled in.
    """

    path: Path
    findings: list[str]

    @property
    def is_complete(self) -> bool:
        """Whether no setting is marked ``FILL IN``."""
        return not any(FILL_IN in finding for finding in self.findings)

    def __fspath__(self) -> str:
        return str(self.path)


def init(folder: str | Path = ".") -> Proposal:
    """Detect the exports and the participant sheet in a directory, and write its ``study.toml``.

    Parameters
    ----------
    folder : str or pathlib.Path, default "."
        Directory to scan recursively.

    Returns
    -------
    Proposal
        The path of the commented study file, and the findings to verify.

    Raises
    ------
    InputError
        If the directory has no readable export or already has a ``study.toml``, which is never overwritten.
    """
    directory = Path(folder)
    path = directory / "study.toml"
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory. Pass the one with the exports and the sheet.")
    exists_error = InputError(f"{path} exists already, and was not changed. Rename it to generate a new one.")
    if path.exists():
        raise exists_error
    proposal = propose_study(directory)
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(proposal.text)
    except FileExistsError:
        raise exists_error from None
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Copy the data to a writable directory."
        ) from None
    logger.info("Wrote %s", path)
    return Proposal(path, proposal.findings)
