"""Parsing of EyeLink interest areas, from `!V IAREA` messages and the `.ias` files that they name."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

import numpy as np

from gazefold.io.raw_recording import RawRecording
from gazefold.io.readers.areas import Area
from gazefold.io.source_file import SourceFile

_NUMBER = r"-?\d+(?:\.\d+)?"
_BOX = re.compile(rf"(RECTANGLE|ELLIPSE)\s+(\d+)((?:\s+{_NUMBER}){{4}})(?:\s+(.*))?$", re.IGNORECASE)
MISSING_AREA_FILES_NOTE = "names interest-area files that are not at their path, so they are not used"
_POLYGON = re.compile(rf"(FREEHAND)\s+(\d+)((?:\s+{_NUMBER},\s*{_NUMBER}){{3,}})(?:\s+(.*))?$", re.IGNORECASE)


def parse_areas(definitions: Iterable[str], directory: Path, recording: RawRecording) -> Iterator[Area]:
    """Yield the static areas, in the file's coordinates. Any other definition adds a note to `recording`."""
    for definition in definitions:
        keyword, *arguments = definition.split(maxsplit=1) or ["#"]
        if match := _BOX.match(definition) or _POLYGON.match(definition):
            points = np.array(re.findall(_NUMBER, match[3]), dtype=float).reshape(-1, 2)
            name = (match[4] or match[2]).strip('" ')
            if match.re is _POLYGON:
                yield Area(name, points, "polygon")
            else:
                yield Area(name, points, "ellipse" if keyword.upper() == "ELLIPSE" else "rectangle")
        elif keyword.upper() == "FILE" and arguments:
            path = directory / PureWindowsPath(arguments[0]).as_posix()
            if path.suffix.lower() == ".ias" and path.is_file():
                file = SourceFile(path)
                recording.companions[path] = file.checksum
                lines = (line.strip() for page in file.pages for line in page.utf8.decode().splitlines())
                yield from parse_areas(
                    (line for line in lines if line[:4].upper() != "FILE"), directory, recording
                )
            else:
                _add_note(recording, MISSING_AREA_FILES_NOTE)
        elif not keyword.startswith("#"):
            _add_note(recording, "has interest areas that are timed or malformed, so they are not used")


def _add_note(recording: RawRecording, predicate: str) -> None:
    if (note := f"An EyeLink recording {predicate}.") not in recording.notes:
        recording.notes.append(note)
