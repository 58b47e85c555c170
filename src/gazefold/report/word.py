"""A Word document with numbered tables in APA style and numbered figures."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from docx import Document
from docx.document import Document as WordDocument
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Emu, Inches, Pt, RGBColor
from docx.table import _Row

from gazefold import __version__
from gazefold._utils.output import sanitize_file_name
from gazefold.report.blocks import Block, Heading, Table
from gazefold.report.section import Plot
from gazefold.viz.export import export_plot

WORD_FILE_NAME = "report.docx"
_TEXT_WIDTH = Inches(6.5)
# Control characters, which XML cannot contain, occur in names that come from exports.
_INVALID_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_MAX_PROPERTY_LENGTH = 255
_RULE = '<w:tcBorders {}><w:top w:val="{}" w:sz="6"/><w:bottom w:val="{}" w:sz="6"/></w:tcBorders>'
_CELL_PADDING_CHARACTERS, _MAX_COLUMN_CHARACTERS = 4, 30


def write_word_document(title: str, blocks: Sequence[Block], output_directory: Path) -> Path:
    """Write `report.docx`, and return its path. A plot that is under `figures/` is not drawn again."""
    document = Document()
    properties, page = document.core_properties, document.sections[0]
    properties.title, properties.author = _clean_text(title)[:_MAX_PROPERTY_LENGTH], f"gazefold {__version__}"
    properties.comments = properties.last_modified_by = ""
    document.styles["Normal"].font.name = "Times New Roman"
    caption_font = document.styles["Caption"].font
    caption_font.bold, caption_font.color.rgb = False, RGBColor(0, 0, 0)
    properties.created = properties.modified = datetime.now(UTC)
    page.left_margin = page.right_margin = Inches(1)
    page.footer.paragraphs[
        0
    ].text = "Made with gazefold. It is research software: nothing here is a diagnosis."
    document.add_heading(_clean_text(title), 0)
    table_numbers, figure_numbers = count(1), count(1)
    for block in blocks:
        match block:
            case Heading():
                document.add_heading(_clean_text(block.text), block.level)
            case Table():
                _add_table(document, block, next(table_numbers))
            case Plot():
                _add_figure(document, block, next(figure_numbers), output_directory / "figures")
            case str():
                document.add_paragraph(_clean_text(block))
    document.save(str(output_directory / WORD_FILE_NAME))
    return output_directory / WORD_FILE_NAME


def _clean_text(text: str) -> str:
    return _INVALID_CHARACTERS.sub(" ", text)


def _add_figure(document: WordDocument, plot: Plot, number: int, figure_directory: Path) -> None:
    path = figure_directory / f"{sanitize_file_name(plot.name)}.png"
    if not path.exists():
        export_plot(plot.draw, figure_directory, plot.name, plot.png_dpi)
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    picture = paragraph.add_run().add_picture(str(path))
    scale = min(1, _TEXT_WIDTH / picture.width)
    picture.width, picture.height = (Emu(round(side * scale)) for side in (picture.width, picture.height))
    document.add_paragraph(_clean_text(f"Figure {number}. {plot.caption}"), "Caption")


def _add_table(document: WordDocument, content: Table, number: int) -> None:
    caption = document.add_paragraph(_clean_text(f"Table {number}. {content.caption}"), "Caption")
    caption.paragraph_format.keep_with_next = True
    table, rows = document.add_table(0, len(content.header)), [content.header, *content.rows]
    table.autofit = False
    lengths = [_estimate_column_width(column) for column in zip(*rows, strict=True)]
    for column, length in zip(table.columns, lengths, strict=True):
        column.width = Inches(_TEXT_WIDTH.inches * length / sum(lengths))
    for index, cells in enumerate(rows):
        _fill_row(table.add_row(), cells, is_header=index == 0, is_last=index == len(content.rows))
    document.add_paragraph()


def _estimate_column_width(texts: Sequence[str]) -> float:
    """Return the characters that hold the longest word, or half of the longest cell."""
    word_lengths = (len(word) for text in texts for word in text.split())
    length = max(max(map(len, texts)) / 2, *word_lengths, 1)
    return min(length, _MAX_COLUMN_CHARACTERS) + _CELL_PADDING_CHARACTERS


def _fill_row(row: _Row, texts: Sequence[str], *, is_header: bool, is_last: bool) -> None:
    borders = _RULE.format(
        nsdecls("w"), "single" if is_header else "nil", "single" if is_header or is_last else "nil"
    )
    for cell, text in zip(row.cells, texts, strict=True):
        paragraph = cell.paragraphs[0]
        paragraph.paragraph_format.space_after = paragraph.paragraph_format.space_before = Pt(2)
        paragraph.paragraph_format.keep_with_next = not is_last
        run = paragraph.add_run(_clean_text(text))
        run.bold, run.font.size = is_header, Pt(8.5)
        if is_header or is_last:
            # python-docx has no interface for borders.
            cell._tc.get_or_add_tcPr().append(parse_xml(borders))
