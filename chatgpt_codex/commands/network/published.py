"""A job's servers, and the links at which the owner's browser finds them."""

from __future__ import annotations

import contextlib
import functools
import threading
import time

from chatgpt_codex.commands.network.forwarding import Connection, PortListener
from chatgpt_codex.commands.network.localhost import LOOPBACK, OWNERS, Localhost
from chatgpt_codex.commands.network.servers import Server, count_sockets, find_servers, started_by

MAX_PUBLISHED = 16
_LOOK_SECONDS = 3
"""How long the servers are taken to be the same, while the number of sockets is."""


class PublishedPorts:
    """A server in a namespace gets a port on the owner's loopback. Any other is there already."""

    def __init__(self, localhost: Localhost, numbers: dict[int, int]) -> None:
        """`numbers` holds the owner's port that each of the workspace's had last, so that a link survives a restart."""
        self._localhost, self._numbers = localhost, numbers
        self._lock = threading.Lock()
        self._seen: set[Server] = set()
        self._own: set[Server] = set()
        self._listeners: dict[int, PortListener] = {}
        self._next_look = 0.0
        self._counts: list[str] = []
        self._closed = False
        self.pid = 0
        """The job's first process, once it has started."""
        self.urls: dict[int, str] = {}
        """By the port that commands use."""
        self.owners_ports: set[int] = set()
        """Those that the bridge listens on for it."""

    def refresh(self, at_once: bool = False) -> None:
        with self._lock:
            if self._closed or not self.pid:
                return
            counts = count_sockets(self._localhost)
            if counts == self._counts and time.monotonic() < self._next_look and not at_once:
                return
            self._counts, self._next_look = counts, time.monotonic() + _LOOK_SECONDS
            servers = find_servers(self._localhost)
            self._own = started_by(self.pid, servers) if servers - self._seen else self._own & servers
            self._seen = servers
            self._publish(sorted({server.port for server in self._own})[:MAX_PUBLISHED])

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._publish([])

    def _publish(self, ports: list[int]) -> None:
        if self._localhost is OWNERS:
            self.urls = {port: f"http://localhost:{port}/" for port in ports}
            return
        for port in self._listeners.keys() - ports:
            self._listeners.pop(port).close()
        for port in ports:
            for number in (self._numbers.get(port, 0), 0):
                with contextlib.suppress(OSError):
                    if port not in self._listeners:
                        server = OWNERS.listen(LOOPBACK[0], number)
                        self._listeners[port] = PortListener(server, functools.partial(self._forward, port))
                        self._numbers[port] = self._listeners[port].port
        self.owners_ports = {listener.port for listener in self._listeners.values()}
        self.urls = {port: f"http://{LOOPBACK[0]}:{self._listeners[port].port}/" for port in sorted(self._listeners)}

    def _forward(self, port: int, connection: Connection) -> None:
        if addresses := sorted(server.address for server in self._own if server.port == port):
            connection.splice(self._localhost.connect(port, *addresses))
