"""The style sheet and the scripts."""

from typing import Literal

from fastapi import APIRouter, Response

from gazefold.web.assets import build_stylesheet_response, read_resource

router = APIRouter()


@router.get("/static/app.css")
async def serve_stylesheet() -> Response:
    return build_stylesheet_response("gazefold.review_app")


@router.get("/static/{name}.js")
async def serve_script(name: Literal["app", "drafts"]) -> Response:
    return Response(read_resource("gazefold.review_app", f"static/{name}.js"), media_type="text/javascript")
