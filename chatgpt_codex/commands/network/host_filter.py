"""What a workspace's commands may connect to. The permissions are read afresh for each question."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Callable
from typing import Literal
from urllib.parse import urlsplit

from chatgpt_codex.commands.hints import HeldBack
from chatgpt_codex.commands.network.localhost import CONNECT_SECONDS, LOOPBACK, OWNERS
from chatgpt_codex.commands.network.request import ProxyError
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.owner_proxy import OwnerProxy, proxy_for
from chatgpt_codex.state.grantable import own_ports
from chatgpt_codex.state.home import State
from chatgpt_codex.state.hosts import LOCALHOST, Host, parse_host

# The clouds' metadata services that are not link-local.
_METADATA = ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Refusal(ProxyError):
    """A connection that the sandbox does not make. `grant` would allow it; None if nothing but `network` would."""

    def __init__(self, text: str, grant: HeldBack | None = None) -> None:
        super().__init__(403, text)
        self.grant = grant


class Unreachable(ProxyError):
    """An admitted host that the owner's machine does not reach either."""

    def __init__(self, text: str) -> None:
        super().__init__(502, text)


def grant_of(host: Host) -> HeldBack:
    """A site is granted on both of its ports."""
    is_site = host.name != LOCALHOST and host.port in Host(host.name).ports
    return "host", str(Host(host.name) if is_site else host)


class HostFilter:
    def __init__(self, state: State, workspace: str, opened_ports: Callable[[], set[int]]) -> None:
        """`opened_ports` gives those that the bridge listens on for any workspace, on the owner's localhost."""
        self._state, self._workspace, self._opened_ports = state, workspace, opened_ports

    def admits(self, host: Host, is_registry: Callable[[Host], bool] | None = None) -> bool:
        try:
            allowed = self._state.permissions.read().of(self._workspace)
            if self.is_bridge(host):
                return False
            if allowed.network or host.is_among(allowed.hosts):
                return True
            return allowed.packages and (is_registry or self._is_registry)(host)
        except BridgeError:
            return False

    def watch(self, host: Host) -> Callable[[], bool]:
        """Tells whether a connection that was just made may stay open, without asking the package managers again."""
        by_packages = not self.admits(host, lambda _: False) and self.admits(host)
        return lambda: self.admits(host, lambda _: by_packages)

    def is_bridge(self, host: Host) -> bool:
        if host.name == LOCALHOST:
            return host.port in own_ports(self._state) | self._opened_ports()
        public = urlsplit(self._state.config.read().base_url)
        return (host.name, host.port) == (public.hostname, public.port or 443)

    def listed(self) -> list[Host]:
        """The entries of `hosts`, one for each port."""
        found = []
        for entry in self._state.permissions.read().of(self._workspace).hosts:
            try:
                found.append(parse_host(entry))
            except BridgeError:
                continue
        hosts = (Host(entry.name, port) for entry in found for port in entry.ports)
        return [host for host in hosts if not self.is_bridge(host)]

    def refusal(self, host: Host) -> Refusal:
        if self.is_bridge(host):
            return Refusal(f"{host} belongs to the bridge, which no command may reach")
        if self._is_registry(host):
            return Refusal(f"{host} is a package registry, and the sandbox has no grant for those", ("packages", ""))
        return Refusal(f"{host} is not among the hosts that the sandbox admits", grant_of(host))

    def connect(self, host: Host, plain_http: bool = False) -> tuple[socket.socket, OwnerProxy | None]:
        """A connection to `host`. For `plain_http` it may be one to the owner's proxy, which is then given too."""
        if not self.admits(host):
            raise self.refusal(host)
        upstream = proxy_for(host.name, host.port, "http" if plain_http else "https")
        # Behind a proxy, a name may resolve only there.
        addresses = self._checked(host, _resolve(host))
        if upstream and plain_http and upstream.speaks_http:
            return upstream.connect(CONNECT_SECONDS), upstream
        if upstream:
            return upstream.tunnel(host.name, host.port, CONNECT_SECONDS), None
        if not addresses:
            raise Unreachable(f"{host.name} was not found")
        try:
            return OWNERS.connect(host.port, *addresses), None
        except OSError as error:
            raise Unreachable(f"{host} does not answer") from error

    def _checked(self, host: Host, addresses: list[str]) -> list[str]:
        kinds, local = set(map(kind_of, addresses)), Host(LOCALHOST, host.port)
        if "special" in kinds:
            raise Refusal(f"{host} leads to a link-local, metadata or reserved address, which no command may reach")
        if "own" in kinds and not self.admits(local):
            raise Refusal(f"{host} leads to the owner's own machine", self.refusal(local).grant)
        return addresses

    def _is_registry(self, host: Host) -> bool:
        from chatgpt_codex.commands.sandbox.toolchains.registries import is_package_host

        return host.name != LOCALHOST and is_package_host(self._state, host.name, host.port)


def _resolve(host: Host) -> list[str]:
    if host.name == LOCALHOST:
        return list(LOOPBACK)
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


def kind_of(text: str) -> Literal["remote", "own", "special"]:
    """A private address is `remote`, as a mirror may have one."""
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if embedded := address.ipv4_mapped or address.sixtofour or translated:
            return kind_of(str(embedded))
    if address.is_loopback:
        return "own"
    special = address.is_link_local or address.is_multicast or address.is_reserved or not any(address.packed[:-3])
    if special or str(address) in _METADATA:
        return "special"
    return "own" if _is_own(str(address)) else "remote"


def _is_own(address: str) -> bool:
    """Only an address of this machine can be bound."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True
