"""Wiring. `app` is a plain FastAPI application: add your routes and middleware to it here."""

from pkgutil import resolve_name

from .server import create_app

# The first is the default. Each may be an agent, or a function that builds one.
AGENTS = {
    "support": resolve_name("helpdesk.support:agent"),
    "billing": resolve_name("helpdesk.billing:build"),
}

app = create_app(AGENTS)
