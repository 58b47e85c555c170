"""Reader of EyeLink's binary EDF files."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from gazefold._utils.text import convert_to_utf8
from gazefold.exceptions import InputError, MissingDependencyError, require_extra
from gazefold.io.raw_recording import RawRecording, ReadOptions
from gazefold.io.readers import edf_decoder
from gazefold.io.readers.asc_log import parse_log
from gazefold.io.readers.base import Reader
from gazefold.io.readers.eyelink import TRACKER, EyeLinkData, build_recording
from gazefold.io.source_file import EDF_MAGIC, SourceFile

_EYE_FLAGS = {"left_": 0x8000, "right_": 0x4000}
_HALF_MILLISECOND_FLAG = 0x0002
_ALTERNATIVE = "convert it to ASC with SR Research's edf2asc"


class EdfReader(Reader):
    name = "EyeLink EDF"
    tracker = TRACKER
    suffixes = (".edf",)
    detection_order = 11

    def can_read(self, file: SourceFile) -> bool:
        return file.magic.startswith(EDF_MAGIC)

    def read(self, file: SourceFile, options: ReadOptions) -> RawRecording:
        samples, log_text = _run_decoder(file)
        lines = [line.split(" ", 1) for line in log_text.split("\n") if line]
        # Samples and log lines are numbered in their order in the file, as the lines of an ASC file are.
        sample_counts = np.array([int(count) for count, _ in lines], dtype=np.int64)
        log_rows = sample_counts + np.arange(len(lines)) + 1
        log = parse_log(zip(log_rows.tolist(), (text for _, text in lines), strict=True), "\t")
        indices = np.arange(len(samples))
        columns = {
            "row": indices + np.searchsorted(sample_counts, indices, side="right") + 1,
            "time": samples["time"] + 0.5 * (samples["flags"] & _HALF_MILLISECOND_FLAG > 0),
        }
        for eye_index, (eye, flag) in enumerate(_EYE_FLAGS.items()):
            if (is_recorded := samples["flags"] & flag > 0).any():
                # The tracker's resolution is 0.1; rounding removes the error of the 32-bit floats.
                columns |= {
                    eye + role: np.where(
                        is_recorded, samples[name][:, eye_index].astype(float).round(1), np.nan
                    )
                    for role, name in (("x", "gx"), ("y", "gy"), ("pupil", "pa"))
                }
        return build_recording(EyeLinkData(log, pl.DataFrame(columns, nan_to_null=True)), file.path, options)


def _run_decoder(file: SourceFile) -> tuple[np.ndarray, str]:
    """Decode a copy of `file`, since the library cannot open a path with non-ASCII characters on Windows."""
    try:
        require_extra("edf", "eyelinkio")
    except MissingDependencyError as error:
        raise MissingDependencyError(
            f"{file.path} is an EDF file. {error} Alternatively, {_ALTERNATIVE}."
        ) from None
    with TemporaryDirectory() as name:
        directory = Path(name)
        (directory / edf_decoder.INPUT_NAME).write_bytes(file.content)
        command = [sys.executable, "-P", edf_decoder.__file__]
        process = subprocess.run(
            command, cwd=directory, capture_output=True, text=True, errors="replace", check=False
        )
        if process.returncode:
            cause = process.stderr.strip().rpartition("\n")[2] or f"exit status {process.returncode}"
            raise InputError(
                f"{file.path} could not be decoded as an EDF file ({cause}). If it is damaged, "
                f"{_ALTERNATIVE} and its option -failsafe."
            )
        log_bytes = (directory / edf_decoder.LOG_NAME).read_bytes()
        return np.load(directory / edf_decoder.SAMPLES_NAME), convert_to_utf8(log_bytes).decode()
