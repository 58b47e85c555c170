from pathlib import Path

import polars as pl
import pytest

from gazefold import InputError
from gazefold.io.numbers import parse_numbers


def parse_cells(cells, mark):
    return parse_numbers(
        pl.Series(cells), pl.Series(range(2, 2 + len(cells))), mark, Path("f"), "x"
    ).to_list()


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_mixed_decimal_marks_are_rejected_only_if_ambiguous(mark, other):
    assert parse_cells([f"1{mark}5", f"1{other}234"], mark) == [1.5, 1234]
    assert parse_cells([f"1{mark}5", f"2{other}5"], mark) == [1.5, 2.5]
    with pytest.raises(InputError, match=r"row 4.*decimal or a thousands"):
        parse_cells([f"1{mark}5", f"2{other}5", f"1{other}234"], mark)
