"""Starts servers by forking a process that has imported their libraries, which spares most of a start.

The project's own code is always imported anew. This file is also the program of that process.
"""

import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress

KEPT = 6
_parents = {}


class Forked:
    """What the tests use of a `Popen`."""

    def __init__(self, connection):
        self._connection, self.returncode = connection, None
        self.pid = self._receive()

    def _receive(self):
        return int(self._connection.recv(32))

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._connection], [], [], timeout)[0]:
            self.returncode = self._receive()
            self._connection.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired("agent serve", timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)


def start(python, libraries, common, *, arguments, cwd, env, log):
    """Like `python -m *arguments`. The libraries are imported with the variables in `common`."""
    key = str(python), *libraries
    if not (parent := _parents.pop(key, None)):
        parent, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [python, "-P", __file__, str(theirs.fileno()), *libraries]
            options = {"cwd": tempfile.gettempdir(), "stdin": subprocess.DEVNULL}
            subprocess.Popen(command, env=common, pass_fds=[theirs.fileno()], **options)
    _parents[key] = parent
    if len(_parents) > KEPT:
        _parents.pop(next(iter(_parents))).close()
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        order = json.dumps([arguments, cwd, env], default=str).encode()
        socket.send_fds(parent, [order], [theirs.fileno(), log.fileno()])
    return Forked(ours)


def _await_order(orders):
    """Returns only in a new process, whose parent reports its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        order, files, *_ = socket.recv_fds(orders, 1 << 20, 2)
        if not order:
            os._exit(0)
        if not os.fork():
            break
        for file in files:
            os.close(file)
    orders.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    report, log = files
    os.dup2(log, 1), os.dup2(log, 2), os.close(log)
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with suppress(OSError):
            os.write(report, b"%d" % status)
        os._exit(0)
    os.setsid()
    os.write(report, b"%d" % os.getpid())
    os.close(report)
    return json.loads(order)


if __name__ == "__main__":
    for library in sys.argv[2:]:
        with suppress(ImportError):  # not every project has it
            importlib.import_module(library)
    sys.argv, folder, variables = _await_order(socket.socket(fileno=int(sys.argv[1])))
    os.chdir(folder)
    sys.path.insert(0, folder)
    os.environ.clear()
    os.environ.update(variables)
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
