"""The glossary and the bibliography."""

from collections.abc import Iterator

from gazefold.methods.registry import create_method, list_method_names
from gazefold.report.glossary import load_glossary
from gazefold.report.references import REFERENCES
from reference_pages.markdown import format_table

GLOSSARY_INTRODUCTION = """\
Reports show these definitions on hover. In a table, a name ends with its unit, and then with any stimulus
or AOI: `fixation_duration_median_ms @ cat.jpg` is `fixation_duration_median`, in ms, on one stimulus.

| Ending | Unit |
| --- | --- |
| `_ms`, `_s` | milliseconds, seconds |
| `_hz` | events per second |
| `_deg`, `_px` | degrees of visual angle if the screen's geometry is known, and otherwise pixels |
| `_mm`, `_au` | pupil size in millimetres, or in the tracker's arbitrary units |
| `_bits` | entropy in bits |
| `_share` | a proportion from 0 to 1 |

Other pages define the [measures of planned analyses](../analyses.md#measures), the
[measures by trial and AOI](../aois.md#measures-by-trial-and-aoi), and the thresholds for
[fixations and saccades](../fixations.md)."""


def iter_glossary() -> Iterator[str]:
    yield "# Glossary"
    yield GLOSSARY_INTRODUCTION
    for topic, definitions in load_glossary().items():
        yield f"## {topic}"
        yield format_table(
            ["Name", "Definition"], [[f"`{name}`", text] for name, text in definitions.items()]
        )


def iter_bibliography() -> Iterator[str]:
    yield "# Bibliography"
    yield "A report's references are those of these works that its methods text cites."
    method_references = {text for name in list_method_names() for text in create_method(name).references}
    for title, references in (("Statistics", REFERENCES.values()), ("Models", method_references)):
        yield f"## {title}"
        yield "\n".join(f"- {text}" for text in sorted(references))
