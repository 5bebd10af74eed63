"""Lets the template's code be imported in place. Copier renders project.py.jinja over it."""

NAME = "template"
DEFAULT_MODEL = "scripted"
FRAMEWORK = "strands"
PROVIDER = "openai"
DURABLE = False
EXTRAS = ""
