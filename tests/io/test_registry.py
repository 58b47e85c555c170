"""Reader registration and format detection."""

from importlib.metadata import EntryPoint

import polars as pl
import pytest
from reader_builders import format_tsv, get_positions

from gazefold import InputError, convert
from gazefold._utils.plugins import find_entry_points
from gazefold.config.sources import GazeSource
from gazefold.io.raw_recording import RawRecording, ReadOptions
from gazefold.io.readers import registry
from gazefold.io.readers.base import Reader
from gazefold.io.readers.tabular import TableReader
from gazefold.io.source_file import SourceFile


class AcmeTableReader(TableReader):
    name = "Acme samples"
    tracker = "Acme"
    columns = {"time": "Clock [ms]", "x": "Gaze X|GazeX [px]", "y": "Gaze Y|GazeY [px]", "valid": "Found"}
    valid = ("yes",)


class AcmeLogReader(Reader):
    name = "Acme log"
    suffixes = (".acme",)

    def can_read(self, file):
        return file.magic.startswith(b"ACME")

    def read(self, file, options):
        records = [tuple(map(float, line.split())) for line in file.pages[0].utf8.splitlines()[1:]]
        rows = pl.DataFrame(records, ["time_ms", "x_px", "y_px"], orient="row")
        return RawRecording("Acme", "samples", rows.with_row_index("row"))


@pytest.fixture
def acme_readers(monkeypatch):
    readers = {"acme-table": AcmeTableReader, "acme-log": AcmeLogReader}
    entry_points = find_entry_points("gazefold.readers") | {
        name: EntryPoint(name, f"{__name__}:{reader.__name__}", "gazefold.readers")
        for name, reader in readers.items()
    }
    monkeypatch.setattr(registry, "find_entry_points", lambda group: entry_points)
    registry.get_readers.cache_clear()
    yield
    registry.get_readers.cache_clear()


@pytest.mark.usefixtures("acme_readers")
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (format_tsv("Title", "Clock [ms]|GazeX [px]|gaze_y|Found", "0|5|6|yes", "8|7|8|no"), (None, None)),
        ("ACME\n0 5 6\n8 7 8\n", (7, 8)),
    ],
)
def test_registered_reader_is_detected(read_content, content, expected):
    result = read_content(content)
    assert get_positions(result) == [(5, 6), expected]
    assert result.recordings.trials["tracker"].to_list() == ["Acme"]


@pytest.mark.usefixtures("acme_readers")
def test_directory_scan_includes_suffixes_of_registered_readers(tmp_path):
    (tmp_path / "P1.ACME").write_text("ACME\n0 5 6\n8 7 8\n")
    assert convert(tmp_path).samples["participant", "x_px"].rows() == [("P1", 5), ("P1", 7)]


def test_builtin_readers_have_distinct_positive_detection_orders():
    orders = [reader.detection_order for reader in registry.get_readers()]
    assert len(set(orders)) == len(orders) > 0
    assert min(orders) > 0


def test_table_reader_rejects_other_formats(tmp_path):
    path = tmp_path / "other.tsv"
    path.write_text(format_tsv("t|x|y", "0|1|2"))
    assert not AcmeTableReader().can_read(SourceFile(path))
    with pytest.raises(InputError, match='no header of the format "Acme samples"'):
        AcmeTableReader().read(SourceFile(path), ReadOptions(GazeSource(files="")))
