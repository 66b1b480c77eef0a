"""Where a registry keeps its files, learned by looking up one well-known package and following the way to its file."""

from __future__ import annotations

import functools
import http.client
import ipaddress
import os
import re
import socket
import urllib.request
from collections.abc import Generator, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from chatgpt_codex import http_client
from chatgpt_codex.commands.sandbox.toolchains.package_managers import Protocol

Address = tuple[str, int]

_SECONDS = 5
_LONGEST_INDEX = 1 << 20
_MOST_REDIRECTS = 5
_PROXIED = ipaddress.ip_network("198.18.0.0/15")
"""A proxy that takes over the whole network gives each name an address from these."""
_CERTIFICATES = ("PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "CARGO_HTTP_CAINFO")


class _Sample(NamedTuple):
    path: str
    link: str = ""
    """Finds a file's address in the page at `path`. Without it, `path` is itself a file."""


_SAMPLES: dict[Protocol, tuple[_Sample, ...]] = {
    "python": (_Sample("pip/", r"""href=["']([^"'#]+\.(?:whl|tar\.gz))"""),),
    "npm": (_Sample("ms", r'"tarball"\s*:\s*"([^"]+)"'),),
    "cargo": (_Sample("config.json", r'"dl"\s*:\s*"([^"]+)"'),),
    "go": (_Sample("rsc.io/quote/@v/v1.5.2.zip"),),
    "maven": (
        _Sample("junit/junit/4.13.2/junit-4.13.2.jar"),
        _Sample("org/gradle/kotlin/gradle-kotlin-dsl-plugins/4.2.1/gradle-kotlin-dsl-plugins-4.2.1.jar"),
    ),
    "conda": (_Sample("noarch/repodata.json.zst"),),
    "gem": (_Sample("versions"), _Sample("gems/rake-13.0.6.gem")),
}


def address_of(url: str) -> Address | None:
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError):
        return None
    return (parts.hostname.rstrip("."), port) if parts.hostname else None


def download_addresses(protocol: Protocol, registry: str, env: Mapping[str, str]) -> Iterator[Address]:
    """Raises OSError if the registry does not answer. No credential is sent. `env` names the certificates to trust."""
    registry = re.sub(r"(?<=://)[^/]*@", "", registry).rstrip("/") + "/"
    follow = functools.partial(_follow, _opener(env), _is_local(urlsplit(registry).hostname or ""))
    for sample in _SAMPLES[protocol]:
        url = registry + sample.path
        if sample.link:
            url, page = yield from follow(url, "GET")
            if not (link := re.search(sample.link, page)):
                continue
            url = urljoin(url, link[1].replace("\\/", "/"))
            url = _crate_url(url) if protocol == "cargo" else url
        yield from follow(url, "HEAD")


def _crate_url(template: str) -> str:
    template = template if "{" in template else template + "/{crate}/{version}/download"
    parts = {"crate": "libc", "version": "0.2.150", "prefix": "li/bc", "lowerprefix": "li/bc"}
    return re.sub(r"\{([^}]*)\}", lambda marker: parts.get(marker[1], ""), template)


def _follow(
    opener: urllib.request.OpenerDirector, from_local: bool, url: str, method: str
) -> Generator[Address, None, tuple[str, str]]:
    """Yields each address on the way, and returns the last URL and its text."""
    for _ in range(_MOST_REDIRECTS):
        address = address_of(url)
        # A registry on the internet cannot open the owner's own machine or network.
        if not address or (not from_local and _is_local(address[0])):
            break
        yield address
        request = urllib.request.Request(url, headers={"User-Agent": http_client.USER_AGENT}, method=method)
        try:
            with opener.open(request, timeout=_SECONDS) as response:
                if not (location := response.headers.get("Location")):
                    return url, response.read(_LONGEST_INDEX).decode(errors="replace")
            url = urljoin(url, location)
        except (http.client.HTTPException, ValueError) as error:
            raise OSError(error) from error
    return url, ""


def _is_local(host: str) -> bool:
    """Behind a proxy, a name may resolve only there."""
    try:
        addresses = [ipaddress.ip_address(found[4][0]) for found in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):
        return host.rpartition(".")[2] == "localhost"
    return any(not http_client.is_public(str(address)) and address not in _PROXIED for address in addresses)


def _opener(env: Mapping[str, str]) -> urllib.request.OpenerDirector:
    """Goes through the owner's proxy, follows no redirect, and takes an error status as an answer."""
    # A context of its own, as the rest of the bridge must not come to trust these.
    context = http_client.tls_context.__wrapped__()
    for bundle in filter(os.path.isfile, {env.get(name, "") for name in _CERTIFICATES}):
        context.load_verify_locations(bundle)
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler(context=context))
    return opener
