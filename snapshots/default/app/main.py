"""Wiring. `app` is a plain FastAPI application: add your routes and middleware to it here."""

from app.agent import build_agent
from app.server import create_app

app = create_app(build_agent)
