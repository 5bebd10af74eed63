"""A loopback relay in front of a test's own store server, which fails as a network does."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self.down = False
        """Hang up on each new connection."""
        self.mute = False
        """Accept each new connection, and deliver nothing on it."""
        self.accepted = 0
        self.lose_reply_to = None
        """Once a request has these bytes, deliver it and hang up before its reply."""
        self.target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._silent, self._doomed = [], set(), set()
        threading.Thread(target=self._accept, daemon=True).start()

    def in_front_of(self, variables):
        old, new = (f"127.0.0.1:{n}" for n in (self.target, self._listener.getsockname()[1]))
        return {name: value.replace(old, new) for name, value in variables.items()}

    def drop_connections(self):
        self._hang_up(*self._sockets)

    def silence_connections(self):
        """Open connections deliver nothing and never close, as when a firewall forgets them."""
        self._silent.update(self._sockets)

    def close(self):
        self._hang_up(self._listener, *self._sockets)
        for each in (self._listener, *self._sockets):
            each.close()

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                if self.down:
                    raise ConnectionRefusedError
                server = socket.create_connection(("127.0.0.1", self.target))
            except OSError:
                client.close()
                continue
            self._sockets += [client, server]
            self.accepted += 1
            if self.mute:
                self._silent.update((client, server))
            for pair in ((client, server), (server, client)):
                pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and source not in self._doomed:
                if self.lose_reply_to and self.lose_reply_to in data:
                    self.lose_reply_to = None
                    self._doomed.add(sink)
                if source not in self._silent:
                    sink.sendall(data)
        self._hang_up(source, sink)

    def _hang_up(self, *sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
