"""Script that decodes an EDF file with SR Research's library, as bundled by `eyelinkio`.

It runs in its own process, because the library prints to standard output, is not thread-safe, and can crash
on a damaged file. `eyelinkio.read_edf` is not used, since it replaces the timestamps with a gapless sequence.
"""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
lazy from eyelinkio.edf import _edf2py as edfapi

# Files in the working directory.
INPUT_NAME, SAMPLES_NAME, LOG_NAME = "input.edf", "samples.npy", "log.txt"
_END_OF_FILE, _MESSAGE, _RECORDING, _SAMPLE = 0, 24, 30, 200
_EVENT_KEYWORDS = {4: "EBLINK", 6: "ESACC", 8: "EFIX"}
_EYES = {1: "LEFT", 2: "RIGHT", 3: "LEFT RIGHT"}
# The fields of the library's FSAMPLE structure that are read. Pairs are the left and the right eye.
_SAMPLE_FIELDS = {"time": "u4", "pa": "2f4", "gx": "2f4", "gy": "2f4", "flags": "u2"}


def decode_edf(directory: Path) -> None:
    """Write the samples as an array, and the other records as ASC lines prefixed by their sample count."""
    error_code = ctypes.c_int()
    # The arguments select: check and fix consistency, load events, load samples.
    handle = edfapi.edf_open_file(bytes(directory / INPUT_NAME), 2, 1, 1, ctypes.byref(error_code))
    if error_code.value:
        raise SystemExit(f"the library returned error code {error_code.value}")
    sample_size = ctypes.sizeof(edfapi.FSAMPLE)
    samples, lines, interval_ms = bytearray(), [], 1.0
    while (record_type := edfapi.edf_get_next_data(handle)) != _END_OF_FILE:
        if record_type == _SAMPLE:
            samples += ctypes.string_at(edfapi.edf_get_float_data(handle), sample_size)
        elif record_type in (_MESSAGE, _RECORDING, *_EVENT_KEYWORDS):
            record = edfapi.edf_get_float_data(handle).contents
            if record_type == _RECORDING and record.rec.sample_rate:
                interval_ms = 1000 / record.rec.sample_rate
            lines += [
                f"{len(samples) // sample_size} {line}"
                for line in _format_record(record_type, record, interval_ms)
            ]
    edfapi.edf_close_file(handle)
    offsets = [getattr(edfapi.FSAMPLE, name).offset for name in _SAMPLE_FIELDS]
    layout = np.dtype(
        {
            "names": list(_SAMPLE_FIELDS),
            "formats": list(_SAMPLE_FIELDS.values()),
            "offsets": offsets,
            "itemsize": sample_size,
        }
    )
    np.save(directory / SAMPLES_NAME, np.frombuffer(samples, layout).astype(list(_SAMPLE_FIELDS.items())))
    # Latin-1 keeps the bytes of each message, whose encoding the reader detects.
    (directory / LOG_NAME).write_bytes("\n".join(lines).encode("latin-1"))


def _format_record(record_type: int, record: Any, interval_ms: float) -> list[str]:
    block, event = record.rec, record.fe
    if record_type == _RECORDING:
        if not block.state:
            return [f"END {block.time}"]
        eyes = _EYES[block.eye]
        return [f"START {block.time} {eyes}", f"SAMPLES GAZE {eyes} RATE {block.sample_rate:.0f}"]
    if record_type == _MESSAGE:
        text = ctypes.string_at(
            ctypes.addressof(event.message.contents) + 2, max(event.message.contents.len, 0)
        )
        return [f"MSG {event.sttime} {b' '.join(text.rstrip(b'\0').splitlines()).decode('latin-1')}"]
    times = f"{event.sttime} {event.entime} {event.entime - event.sttime + interval_ms}"
    position = f"{event.gavx:.1f} {event.gavy:.1f} {event.ava:.0f}"
    return [f"{_EVENT_KEYWORDS[record_type]} {'LR'[event.eye]} {times} {position}"]


if __name__ == "__main__":
    decode_edf(Path())
