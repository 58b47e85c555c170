"""Write `P1.hdf5` in the layout of PsychoPy's ioHub. It needs PyTables, which ioHub itself uses."""

from pathlib import Path

import numpy as np
import tables

EYES, COMMON = ("left", "right"), [("session_id", "u1"), ("time", "f8")]


def build_samples():
    """Return two recordings of 100 samples at 100 Hz. In the first, each eye is lost once, then both."""
    fields = [(f"{eye}_{name}", "f4") for eye in EYES for name in ("gaze_x", "gaze_y", "pupil_measure1")]
    samples = np.zeros(200, [*COMMON, *fields, ("status", "u1")])
    samples["session_id"], samples["time"] = 1, np.r_[10 + np.arange(100) / 100, 20 + np.arange(100) / 100]
    for eye, offset in zip(EYES, (-2, 2), strict=True):
        samples[f"{eye}_gaze_x"] = np.repeat([-300, 200], 100) + offset
        samples[f"{eye}_gaze_y"] = np.repeat([100, -50], 100)
        samples[f"{eye}_pupil_measure1"] = 3.5
    samples["status"][1:4] = 20, 2, 22
    return samples


with tables.open_file(str(Path(__file__).with_name("P1.hdf5")), "w") as file:
    messages = [(1, 10.0, 0, b"", b"cat.png"), (1, 19.99, 0.01, b"", "bébé.png".encode())]
    contents = {
        "session_meta_data": np.array([(1, b"S1")], [("session_id", "u4"), ("code", "S24")]),
        "events/eyetracker/BinocularEyeSampleEvent": build_samples(),
        "events/eyetracker/MonocularEyeSampleEvent": np.zeros(0, COMMON),
        "events/eyetracker/FixationEndEvent": np.array(
            [(1, 10.595, 21, 0.5)], [*COMMON, ("eye", "u1"), ("duration", "f4")]
        ),
        "events/experiment/MessageEvent": np.array(
            messages, [*COMMON, ("msg_offset", "f4"), ("category", "S32"), ("text", "S128")]
        ),
    }
    for path, records in contents.items():
        group, _, name = f"/data_collection/{path}".rpartition("/")
        file.create_table(group, name, records, createparents=True, chunkshape=(64,))
