"""Names, participant IDs, reasons for no score, ZIP files and exported codes."""

import csv
import io
import zipfile
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazefold.exceptions import InputError
from gazefold.review_app import archives
from gazefold.review_app.case_summary import normalize_name
from gazefold.review_app.identity import check_participant_ids
from gazefold.review_app.records import StoredScore
from gazefold.review_app.refusals import list_refusals
from gazefold.review_app.web.csv_export import build_csv_response


@pytest.mark.parametrize(
    "names",
    [("O'Brien", "O’Brien", "Oʼbrien", "OBRIEN"), ("Søren Łuk", "luk, soren"), ("Þóra-Æsa", "Thora Aesa")],
)
def test_spellings_of_name_are_equal(names):
    assert len(set(map(normalize_name, names))) == 1


@pytest.mark.parametrize(
    ("name", "participant_id", "is_match"),
    [
        *(("007", "7", True), ("p7", "P007", True), ("Zoë (P-12)", "P_12", True), ("P-012", "sub-P12", True)),
        *(("P17", "P7", False), ("P10", "P1", False), ("Zoë", "P1", False), ("1-2", "2-1", False)),
    ],
)
def test_participant_id_must_be_part_of_name(name, participant_id, is_match):
    record = SimpleNamespace(
        child=SimpleNamespace(name=name), score=SimpleNamespace(participant_ids=[participant_id])
    )
    assert (check_participant_ids(record) == []) is is_match


@pytest.mark.parametrize(
    ("refusal", "expected"),
    [
        (
            "a.xlsx is not a readable workbook: calamine error: Zip",
            "a.xlsx is damaged, or is not a valid workbook.",
        ),
        (
            "The screen is 1 px. To convert it, pass a study file that states its [screen].",
            "The screen is 1 px.",
        ),
        (
            'a.csv: positions lie between 0 and 1. Set units = { position = "normalized" }.',
            "a.csv: positions lie between 0 and 1.",
        ),
        ("a.idf is SMI's binary file. Convert it.", "a.idf is SMI's binary file. Convert it."),
    ],
)
def test_refusal_omits_library_errors_and_study_file_advice(refusal, expected):
    assert list_refusals(StoredScore(file="", probability=None, refusals=[refusal])) == [expected]


def test_archive_omits_system_files_and_enforces_limit(tmp_path, monkeypatch):
    def write_archive(name):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as file:
            for member in ("a/b.csv", "__MACOSX/a/._b.csv", "a/Thumbs.db", "../c.csv"):
                file.writestr(member, bytes(1000))
        return [tmp_path / name]

    assert archives.extract_archives(write_archive("x.zip")) == [
        tmp_path / "x.zip/a/b.csv",
        tmp_path / "x.zip/c.csv",
    ]
    monkeypatch.setattr(archives, "MAX_CASE_BYTES", 1999)
    with pytest.raises(InputError, match="more than the limit"):
        archives.extract_archives(write_archive("y.zip"))
    (tmp_path / "cut.zip").write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        archives.extract_archives([tmp_path / "cut.zip"])


def _export_cell(text):
    content = build_csv_response("a.csv", ["name"], [[text]], ["name"]).body.decode("utf-8-sig")
    return list(csv.reader(io.StringIO(content, newline="")))[1][0]


@pytest.mark.parametrize(
    "code", ["007", "1-2", "1/2", "MAR1", "2 Sep", "12E3", "1:30", "3 pm", "TRUE", "1" * 18]
)
def test_code_is_exported_as_text(code):
    assert _export_cell(code) == f'="{code}"'


@given(st.text('=+-@"(),. 07AEmar', min_size=1))
def test_exported_formula_is_only_ever_a_string_literal(text):
    assert _export_cell(text) in ([text] if text[0] not in "=@" else []) + [f"'{text}"] + (
        [] if '"' in text else [f'="{text}"']
    )
