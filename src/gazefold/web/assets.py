"""Static files in the packages."""

from functools import cache
from importlib.resources import files

from fastapi import Response


@cache
def read_resource(package: str, name: str) -> bytes:
    return files(package).joinpath(name).read_bytes()


def build_stylesheet_response(package: str) -> Response:
    """Concatenate the reports' style sheet, the shared one, and `static/app.css` of `package`."""
    parts = (
        read_resource("gazefold.report", "templates/report.css"),
        read_resource("gazefold.web", "static/base.css"),
        read_resource(package, "static/app.css"),
    )
    return Response(b"\n".join(parts), media_type="text/css")
