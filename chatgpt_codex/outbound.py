"""Requests that the bridge itself makes. Redirects are never followed, so a credential goes to one address only."""

from __future__ import annotations

import functools
import http.client
import json
import os
import ssl
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from chatgpt_codex import __version__

USER_AGENT = f"chatgpt-codex/{__version__}"
MAX_ANSWER_BYTES = 16 << 20
# python.org's macOS build starts with no CA certificates; macOS keeps its own here.
_SYSTEM_CERTIFICATES = "/etc/ssl/cert.pem"


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


@functools.cache
def tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not context.cert_store_stats()["x509_ca"] and os.path.isfile(_SYSTEM_CERTIFICATES):
        context.load_verify_locations(_SYSTEM_CERTIFICATES)
    return context


def connect(url: str, timeout: float) -> http.client.HTTPConnection:
    """A connection to the host of `url`, which opens on first use."""
    parts = urlsplit(url)
    if parts.scheme == "https":
        return http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls_context())
    return http.client.HTTPConnection(parts.netloc, timeout=timeout)


def exchange(
    connection: http.client.HTTPConnection,
    target: str,
    payload: object = None,
    headers: Mapping[str, str] | None = None,
) -> Answer:
    """GET `target`, or POST `payload` to it as JSON. Every network failure is an `OSError`."""
    sent = {"User-Agent": USER_AGENT, **(headers or {})}
    try:
        if payload is None:
            connection.request("GET", target, headers=sent)
        else:
            body = json.dumps(payload).encode()
            connection.request("POST", target, body, {"Content-Type": "application/json", **sent})
        response = connection.getresponse()
        received = response.read(MAX_ANSWER_BYTES)
    except http.client.HTTPException as error:
        raise ConnectionError(str(error) or type(error).__name__) from error
    return Answer(response.status, {name.lower(): value for name, value in response.getheaders()}, received)


def request(url: str, payload: object = None, headers: Mapping[str, str] | None = None, timeout: float = 10) -> Answer:
    """One `exchange` on a connection of its own."""
    connection = connect(url, timeout)
    try:
        return exchange(connection, urlsplit(url)._replace(scheme="", netloc="").geturl() or "/", payload, headers)
    finally:
        connection.close()
