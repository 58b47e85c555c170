"""Markdown tables, anchors and phrases."""

import re


def format_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(c.split()).replace("|", "\\|") for c in line) + " |" for line in lines
    )


def join_alternatives(alternatives: list[str]) -> str:
    *others, last = dict.fromkeys(alternatives)
    return f"{', '.join(others)} or {last}" if others else last


def format_anchor(heading: str) -> str:
    return "#" + re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
