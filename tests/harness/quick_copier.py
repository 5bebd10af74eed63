"""Most of a rendering's time goes on what cannot change it: Copier compiles and renders every part
of every path anew, and runs git for each file to copy an executable bit that none of ours has.

`[*QUICK_MODULE, name]` is `python -m name` with that cost taken out.
"""

import runpy
import sys
from contextlib import contextmanager
from unittest.mock import patch

import jinja2
from copier._main import Worker

QUICK_MODULE = (sys.executable, "-P", __file__)
_compile, _compiled = jinja2.Environment.compile, {}
_render = Worker._render_string


def _compile_once(environment, *source):
    if source not in _compiled:
        _compiled[source] = _compile(environment, *source)
    return _compiled[source]


def _render_unless_plain(worker, text, *more, **options):
    if "{" in text or "\n" in text:
        return _render(worker, text, *more, **options)
    return text


@contextmanager
def compiling_once():
    with (
        patch.object(jinja2.Environment, "compile", _compile_once),
        patch.object(Worker, "_render_string", _render_unless_plain),
        patch.object(Worker, "_sync_git_index_executable_bit", lambda *_: None),
    ):
        yield


if __name__ == "__main__":
    with compiling_once():
        runpy.run_module(sys.argv.pop(1), run_name="__main__")
