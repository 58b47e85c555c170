from datetime import date

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from gazefold import InputError
from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.participants import ParticipantsConfig
from gazefold.io.participant_sheet import read_participant_sheet

REFERENCE = "id,group,age,seen\nZoé,ASD,4.5,2020-03-25\n2,TD,6,2020-04-01\n10,TD,,\n"


def write_and_read(tmp_path, content, **settings):
    path = tmp_path / "sheet.csv"
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    defaults = {"file": path.name, "id": "id", "label": "group", "positive": "ASD"}
    return read_participant_sheet(path, ParticipantsConfig(**defaults | settings))


def assert_equals_reference(sheet):
    assert sheet.participants.select("participant", "label", "age", "date").rows() == [
        ("2", 0, 6.0, date(2020, 4, 1)),
        ("10", 0, None, None),
        ("Zoé", 1, 4.5, date(2020, 3, 25)),
    ]


@pytest.mark.parametrize(
    "content",
    [
        REFERENCE,
        REFERENCE.encode("utf-8-sig"),
        REFERENCE.encode("cp1252"),
        REFERENCE.replace(",", "\t").encode("utf-16"),
        REFERENCE.replace("\n", "\r\n"),
        REFERENCE.replace("\n", "\r"),
        REFERENCE.replace(",", ";").replace("4.5", "4,5"),
        REFERENCE.replace("4.5", '"4,5"'),
        REFERENCE.replace(",", ", "),
        'Our "big study, 2020\n\n' + REFERENCE.replace("\n2", "\n\n,,,\n2"),
        REFERENCE.replace("id,group", "ID,GROUP").replace("2,TD", "2,td"),
        REFERENCE.replace("2020-03-25", "25/03/2020").replace("2020-04-01", "1.4.2020"),
        REFERENCE.replace("2020-03-25", "3/25/20").replace("2020-04-01", "4/1/20"),
        REFERENCE.replace("2020-03-25", "25 March 2020").replace("2020-04-01", "43922"),
        REFERENCE.replace("TD,,", "TD,NA,n/a"),
    ],
)
def test_sheet_is_invariant_to_encoding_and_locale(tmp_path, content):
    assert_equals_reference(write_and_read(tmp_path, content, age="age", date="seen"))


def test_workbook_with_title_and_notes_worksheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "sheet.csv", {"default_date_format": "dd/mm/yy"}) as workbook:
        workbook.add_worksheet().write(0, 0, "Notes")
        sheet = workbook.add_worksheet()
        rows = [["Title"], [], ["id", "group", "age", "seen"], ["Zoé", "ASD", 4.5, date(2020, 3, 25)]]
        for index, row in enumerate([*rows, [2, "TD", 6, date(2020, 4, 1)], [10, "TD"]]):
            sheet.write_row(index + 1, 1, row)
    assert_equals_reference(write_and_read(tmp_path, None, age="age", date="seen"))
    with pytest.raises(InputError, match='row 5: id is "Zoé"'):
        write_and_read(tmp_path, None, age="id")


@given(st.integers(0, 10**20), st.sampled_from(["{}", "0{}", "{}.0", " {} ", "00{},00"]))
def test_numeric_id_variants_normalize_equally(number, spelling):
    assert (
        normalize_identifier(spelling.format(number))
        == str(number)
        != normalize_identifier(spelling.format(number + 1))
    )


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ("7,ASD\n07,TD", {}, 'row 3: the ID "07" is equivalent to "7" in row 2'),
        ("1,ASD\n2,TD\n1,TD", {}, 'row 4: participant "1" has group "TD", but "ASD" in row 2'),
        ("1,ASD\n2,TD\n\n3,ADS\n4,TD", {}, 'row 5: group is "ADS"; the other rows hold "ASD" or "TD"'),
        ("1,autism\n2,TD", {}, 'no row has group "ASD"'),
        (",ASD\n2,TD", {}, "row 2: id is empty"),
        ("1,ASD,four", {"age": "x"}, 'row 2: x is "four", which is not a number'),
        ("1,ASD,01/02/2020", {"date": "x"}, "row 2: .*date_order"),
        ("1,ASD,13/02/2020\n2,TD,02/13/2020", {"date": "x"}, "row 3: .*day-first"),
        ("1,ASD", {"site": "xx"}, 'has no column "xx"'),
    ],
)
def test_invalid_sheet_error_names_row_and_cause(tmp_path, rows, settings, message):
    with pytest.raises(InputError, match=f"sheet.csv.*{message}"):
        write_and_read(tmp_path, "id,group,x\n" + rows, **settings)


def test_third_group_and_blank_label_have_null_class(tmp_path):
    sheet = write_and_read(
        tmp_path, "id,group\n1,ASD\n2,TD\n3,DD\n4,\n5,PDD", negative="td", positive=["ASD", "PDD"]
    )
    assert sheet.participants["label"].to_list() == [1, 0, None, None, 1]
    assert sheet.classes == ("TD", "ASD + PDD")


def test_visits_merge_into_one_participant(tmp_path):
    text = "id,group,visit,age\n1,,2,5\n1,ASD,1,4\n2,TD,1,3\n"
    for only_visit, age in ((None, 4), ("02", 5)):
        sheet = write_and_read(tmp_path, text, visit="visit", age="age", only_visit=only_visit)
        assert sheet.participants.select("label", "age").rows() == [(1, age), (0, 3)]
