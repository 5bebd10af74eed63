"""Lets the template's code be imported in place. Copier renders project.py.jinja over it."""

from .core.project import Project

PROJECT = Project()
