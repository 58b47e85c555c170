"""The pages of the command line and the Python API."""

from collections.abc import Iterator

import typer

import gazefold
from gazefold.cli import app
from reference_pages.markdown import format_table


def iter_commands() -> Iterator[str]:
    yield "# Command line"
    yield "A command exits with status 0 on success, and with status 2 and a message if its input is invalid."
    for name, command in typer.main.get_command(app).commands.items():
        rows = []
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                usage = parameter.metavar or parameter.name.upper()
            else:
                value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
                usage = ", ".join(parameter.opts + parameter.secondary_opts) + value
            if isinstance(parameter.default, bool):
                default = f"`{parameter.opts[0]}`" if parameter.default else ""
            else:
                default = "" if parameter.default is None else f"`{parameter.default}`"
            rows.append([f"`{usage}`", "required" if parameter.required else default, parameter.help or ""])
        yield f"## gazefold {name}\n\n{' '.join(command.help.split())}"
        yield format_table(["Argument or option", "Default", "Meaning"], rows)


def iter_api() -> Iterator[str]:
    yield "# Python API"
    yield "Import these names from `gazefold`. [Python](../python.md) introduces them with examples."
    names_by_title = {"Functions": [], "Plots": [], "Classes": []}
    for name in gazefold.__all__:
        title = "Plots" if name.startswith("plot_") else "Classes" if name[0].isupper() else "Functions"
        names_by_title[title].append(f"{getattr(gazefold, name).__module__}.{name}")
    for title, names in names_by_title.items():
        yield f"## {title}"
        yield from (f"::: {name}" for name in names)
