"""The plain agent, given to create_app in every way."""

from app.faithful.plain import build_agent as plain
from app.ways import add_scripts, ways

build_agent = ways(plain)


def extend(app):
    add_scripts(app, plain)
