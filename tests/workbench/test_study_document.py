import tomllib

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from gazefold.workbench.study_document import Edit, EditError, StudyDocument
from gazefold.workbench.toml_merge import merge_table

TEXT = """\
# Élodie's pilot
name = 'Pilot'

[screen]  # the lab's monitor
distance_cm = 60.0  # chin rest
size_px = [ 1280, 1024 ]

[[aois]]
regions = [
    # from the pre-registration
    { aoi = "eyes", points = [[0.0, 0], [10, 10]] },  # generous
    { aoi = "nose", points = [[0, 10], [10, 20]] },
    { aoi = "mouth", points = [[0, 20], [10, 30]] },  # tight
]

[[analyses]]
name = "first"  # primary
measure = "fixation_count"

[stimuli.paradigms]
faces = "face*"

[[analyses]]
name = "second"
measure = "saccade_count"

[exclude]
# max_lost_share = 0.75
"""


@pytest.fixture
def document(tmp_path):
    (path := tmp_path / "study.toml").write_text(TEXT, encoding="utf-8")
    return StudyDocument(path)


def set_value(document, path, transform):
    expected = document.read_values()
    for key in path:
        expected = (expected or {}).get(key)
    document.apply_edits([Edit(path=path, value=transform(expected), expected=expected)])


def list_comments(text):
    return [line.partition("#")[2] for line in text.splitlines() if "#" in line]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
def test_edit_changes_only_its_value(document, encoding, newline):
    text = TEXT[: TEXT.index("[[analyses]]")]
    document.path.write_text(text, encoding=encoding, newline=newline)
    set_value(document, ["screen", "distance_cm"], lambda _: 65)
    assert document.path.read_bytes().decode() == text.replace("60.0", "65").replace("\n", newline)


def test_list_edits_keep_the_comments(document):
    new_region = {"aoi": 'the "toy"\n', "points": [[1, 2], [3, 4]]}
    set_value(document, ["aois"], lambda old: [{"regions": [*old[0]["regions"][::2], new_region]}])
    set_value(
        document,
        ["analyses"],
        lambda old: [old[0] | {"compare": ["group"]}, old[1], old[1] | {"name": "third"}],
    )
    set_value(document, ["stimuli", "pictures"], lambda _: "stimuli/*")
    set_value(document, ["exclude", "participants"], lambda _: {"P 1.a": "asleep"})
    values = document.read_values()
    assert [region["aoi"] for region in values["aois"][0]["regions"]] == ["eyes", "mouth", new_region["aoi"]]
    assert [analysis["name"] for analysis in values["analyses"]] == ["first", "second", "third"]
    assert list_comments(document.path.read_text(encoding="utf-8")) == list_comments(TEXT)


def test_concurrent_change_is_kept(document):
    document.path.write_text(TEXT.replace("60.0", "70"), encoding="utf-8")
    with pytest.raises(EditError, match=r"distance_cm was changed .* is now 70") as caught:
        document.apply_edits(
            [
                Edit(path=["name"], value="New", expected="Pilot"),
                Edit(path=["screen", "distance_cm"], value=65, expected=60),
            ]
        )
    assert caught.value.is_conflict
    assert document.read_values()["name"] == "Pilot"
    values = document.apply_edits([Edit(path=["name"], value="New", expected="Pilot")])
    assert (values["name"], values["screen"]["distance_cm"]) == ("New", 70)


def test_invalid_edit_names_its_key_and_writes_nothing(document):
    with pytest.raises(EditError, match="greater than 0") as caught:
        set_value(document, ["screen", "distance_cm"], lambda _: -1)
    assert caught.value.errors[0]["path"] == ["screen", "distance_cm"]
    assert document.path.read_text(encoding="utf-8") == TEXT
    assert [path.name for path in document.path.parent.iterdir()] == ["study.toml"]


def test_existing_error_does_not_block_other_edits(document):
    document.path.write_text(f"{TEXT}min_trials = 0\n", encoding="utf-8")
    set_value(document, ["name"], lambda _: "New")
    assert document.read_values()["name"] == "New"


KEYS = st.sampled_from(["a", "b", "c d", "é.f"])
SCALARS = st.integers(-3, 3) | st.just(0.5) | st.text("a\"'\\\n#é", max_size=3)
RECORDS = st.dictionaries(KEYS, SCALARS | st.lists(SCALARS, max_size=3), min_size=1)
TABLES = st.dictionaries(KEYS, SCALARS | RECORDS | st.lists(RECORDS, min_size=1, max_size=3))
DOCUMENTS = st.dictionaries(KEYS, SCALARS | TABLES | st.lists(TABLES, min_size=1, max_size=3))


@settings(max_examples=100)
@given(st.lists(DOCUMENTS, min_size=2, max_size=3))
def test_merged_document_parses_to_the_new_values(versions):
    text = tomlkit.dumps(versions[0])
    for values in versions[1:]:
        merge_table(document := tomlkit.parse(text), tomllib.loads(text), values)
        text = document.as_string()
        assert tomllib.loads(text) == values
