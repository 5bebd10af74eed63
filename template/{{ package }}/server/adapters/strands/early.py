"""Marks the server's context. Requests inherit it, and a thread of the owner's does not."""

from contextvars import ContextVar

IN_SERVER = ContextVar("in_server", default=False)
IN_SERVER.set(True)
