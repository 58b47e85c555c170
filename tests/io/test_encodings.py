import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazefold._utils.text import convert_to_utf8, decode_text

WORDS = ["Zoë", "µs", "€", "–", "“face”", "É", "12,5", "face.jpg", "# coding: latin-1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@given(
    words=st.lists(st.sampled_from(WORDS), min_size=1, max_size=4),
    row_count=st.sampled_from([0, 30_000]),
    padding=st.sampled_from(["", "\0" * 5000]),
)
def test_text_is_decoded_wherever_its_first_accent_is(encoding, words, row_count, padding):
    text = "16\t512,5\t384\n" * row_count + "\t".join(words) + padding
    content = text.encode(encoding)
    assert decode_text(content) == convert_to_utf8(content).decode() == text


def test_decomposed_accents_in_a_header_name_the_same_aoi(read_content):
    header = "Recording timestamp\tGaze point X\tGaze point Y\tAOI hit [a.png - Zoe\u0308]\n"
    recordings = read_content((header + "".join(f"{4 * n}\t5\t6\t1\n" for n in range(4))).encode()).recordings
    assert recordings.samples["aoi"].to_list() == ["Zoë"] * 4
