"""Finding the TCP servers that listen, and whose they are: from /proc on Linux, and from `lsof` on macOS."""

from __future__ import annotations

import collections
import contextlib
import ipaddress
import os
import re
import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from chatgpt_codex.commands.network.localhost import LOOPBACK, Localhost

_LISTENING = re.compile(r"(?m)^ *\d+: (\w+):(\w+) \S+ 0A(?: +\S+){5} +(\d+)")
_ANY = {"0.0.0.0": LOOPBACK[0], "*": LOOPBACK[0], "::": LOOPBACK[1]}


class Server(NamedTuple):
    port: int
    address: str
    """One at which it answers."""
    id: int
    """On Linux its socket's inode, and on macOS its process group."""


def find_servers(localhost: Localhost) -> set[Server]:
    if sys.platform == "linux":
        return {server for table in ("tcp", "tcp6") for server in _from_table(f"{localhost.tables}/{table}")}
    if sys.platform == "darwin":
        argv = ["/usr/sbin/lsof", "-nP", "-b", "-w", "-iTCP", "-sTCP:LISTEN", "-Fgn"]
        return set(from_lsof(subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True).stdout.decode()))
    return set()


def count_sockets(localhost: Localhost) -> list[str]:
    """How many TCP sockets are open. Linux tells that much more quickly than which; elsewhere it is unknown."""
    return re.findall(
        r"TCP6?: inuse \d+", _read(f"{localhost.tables}/sockstat") + _read(f"{localhost.tables}/sockstat6")
    )


def from_lsof(listing: str) -> Iterator[Server]:
    group = 0
    for line in listing.splitlines():
        if line.startswith("g"):
            group = int(line[1:])
        elif found := re.fullmatch(r"n\[?(.+?)\]?:(\d+)", line):
            yield Server(int(found[2]), _ANY.get(found[1], found[1]), group)


def started_by(pid: int, servers: Iterable[Server]) -> set[Server]:
    """Those that belong to the job whose first process is `pid`."""
    ids = set(_sockets_under(pid)) if sys.platform == "linux" else {pid}
    return {server for server in servers if server.id in ids}


def _from_table(path: str) -> Iterator[Server]:
    for words, port, inode in _LISTENING.findall(_read(path)):
        packed = b"".join(struct.pack("I", int(word, 16)) for word in re.findall(".{8}", words))
        address = ipaddress.ip_address(packed)
        text = str(getattr(address, "ipv4_mapped", None) or address)
        yield Server(int(port, 16), _ANY.get(text, text), int(inode))


def _sockets_under(top: int) -> Iterator[int]:
    children = collections.defaultdict(list)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if status := _read(f"/proc/{pid}/stat").rpartition(")")[2].split():
            children[status[1]].append(pid)
    pending = [str(top)]
    while pending:
        pid = pending.pop()
        pending += children.pop(pid, ())
        with contextlib.suppress(OSError):
            for name in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    yield from map(int, re.findall(r"^socket:\[(\d+)\]$", os.readlink(f"/proc/{pid}/fd/{name}")))


def _read(path: str) -> str:
    with contextlib.suppress(OSError), open(path, encoding="latin-1") as file:
        return file.read()
    return ""
