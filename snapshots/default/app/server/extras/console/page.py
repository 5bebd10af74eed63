"""Serves the page for staff, from static/. It holds no data: the routes that it calls decide."""

from pathlib import Path

from fastapi import FastAPI

from ...web.pages.serving import serve_page


def serve(app: FastAPI) -> None:
    serve_page(app, "/console", "/console", Path(__file__).parent / "static")
