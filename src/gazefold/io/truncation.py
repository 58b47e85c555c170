"""Detection of a truncated last line, as distinct from a missing final line break."""

import re

TRUNCATED_LINE = "cut off in mid-line at the end of its file"
_TAIL_BYTES = 1 << 16
_REFERENCE_ROW_COUNT = 8
_DECIMALS = re.compile(rb"\s*-?\d+[.,](\d+)")


def strip_truncated_line(content: bytes, separator: str) -> bytes:
    """Remove the last line if the preceding lines show that it is incomplete."""
    if content.endswith((b"\n", b"\r")):
        return content
    *lines, last_line = content[-_TAIL_BYTES:].split(b"\n")
    delimiter = None if separator == " " else separator.encode()
    previous_rows = [line.rstrip(b"\r").split(delimiter) for line in lines if line.strip()]
    if not last_line.strip() or not previous_rows:
        return content
    cells = last_line.split(delimiter)
    # SMI files mix row types of different lengths, with the type in the first or second cell.
    for index, row_type in enumerate(cells[:-1][:2]):
        if row_type[:1].isalpha():
            previous_rows = [
                row for row in previous_rows if row[index : index + 1] == [row_type]
            ] or previous_rows
    previous_rows = previous_rows[-_REFERENCE_ROW_COUNT:]
    equal_length_rows = [row for row in previous_rows if len(row) == len(cells)]
    is_truncated = (
        last_line.count(b'"') % 2 == 1
        or (not equal_length_rows and len(cells) < max(map(len, previous_rows)))
        or (bool(equal_length_rows) and _is_last_cell_truncated(cells, equal_length_rows))
    )
    return content[: -len(last_line)] if is_truncated else content


def _is_last_cell_truncated(cells: list[bytes], rows: list[list[bytes]]) -> bool:
    """Return whether the last cell has fewer decimals than its column or is a prefix of the previous one."""
    cell, previous_cells = cells[-1], [row[-1] for row in rows]
    if cell in previous_cells:
        return False
    if not cell:  # lost samples and events have other empty cells too
        return len(rows) > 2 and cells.count(b"") == rows[-1].count(b"") + 1
    decimal_counts = {len(number[1]) for text in previous_cells if (number := _DECIMALS.fullmatch(text))}
    if len(decimal_counts) == 1 and re.fullmatch(rb"\s*-?\d+([.,]\d*)?", cell):
        match = _DECIMALS.fullmatch(cell)
        return (len(match[1]) if match else 0) < min(decimal_counts) and len(previous_cells) > 2
    return previous_cells[-1].startswith(cell)
