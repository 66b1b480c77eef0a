"""Client ID metadata documents: clients whose id is the URL of their metadata."""

from __future__ import annotations

import contextlib
import functools
import json
import re
import threading
import time

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.oauth.metadata import CHAT_HOSTS
from chatgpt_codex.oauth.register import Client, parse_client
from chatgpt_codex.state.rate_limit import RateLimit

MAX_DOCUMENT_BYTES = 16 << 10
_STEP_SECONDS = 3
"""For each of connecting, the handshake and the answer. Claude gives an OAuth endpoint ten seconds."""
_CACHE_SECONDS = 600
_LOOKUPS_PER_MINUTE = 30
_FETCHES_AT_ONCE = 8

_URL = re.compile(r"https://(?P<host>[A-Za-z0-9.-]+)(?::(?P<port>[0-9]{1,5}))?(?P<target>/[!$-\[\]-~]+)")
_DOT_SEGMENT = re.compile(r"/\.\.?(?:[/?]|$)")
_LOOPBACK_CALLBACKS = ("http://localhost/callback", "http://127.0.0.1/callback")
_CLAUDE_CALLBACKS = ("https://claude.ai/api/mcp/auth_callback", "https://claude.com/api/mcp/auth_callback")
# What the chat vendors publish. Knowing it lets them sign in where their sites refuse, or cannot be reached by, us.
_KNOWN = {
    "https://chatgpt.com/oauth/client.json": ("ChatGPT", ("https://chatgpt.com/connector_platform_oauth_redirect",)),
    "https://chatgpt.com/oauth/codex/client.json": ("Codex", _LOOPBACK_CALLBACKS),
    "https://claude.ai/oauth/mcp-oauth-client-metadata": ("Claude", _CLAUDE_CALLBACKS),
    "https://claude.ai/oauth/claude-code-client-metadata": ("Claude Code", _LOOPBACK_CALLBACKS),
}
_CHATGPT_QUERY = "?token_endpoint_auth_method=none"
_CHATGPT_PLUGIN = re.compile(r"(?a)https://chatgpt\.com/oauth/(?!codex/)([\w-]+)/client\.json")


def _known_client(url: str) -> Client | None:
    plain = url.removesuffix(_CHATGPT_QUERY)
    if plugin := _CHATGPT_PLUGIN.fullmatch(plain):
        return Client(url, "ChatGPT", (f"https://chatgpt.com/connector/oauth/{plugin[1]}",))
    return Client(url, *_KNOWN[plain]) if plain in _KNOWN else None


class ClientMetadataCache:
    """Fetches and keeps metadata documents. Strangers choose the URL, so only public addresses are fetched."""

    def __init__(self) -> None:
        self._lookups = RateLimit(_LOOKUPS_PER_MINUTE, 60)
        self._slots = threading.Semaphore(_FETCHES_AT_ONCE)
        self._cached = functools.lru_cache(maxsize=64)(lambda url, _period: self._load(url))

    def client(self, url: str, redirect_uri: str, source: str) -> Client:
        known = _known_client(url)
        if known is not None and known.may_return_to(redirect_uri):
            return known
        if not self._lookups.admit(source) or not self._slots.acquire(blocking=False):
            raise BridgeError("rate_limited", phrase("oauth.busy"))
        try:
            return self._cached(url, time.monotonic() // _CACHE_SECONDS)
        finally:
            self._slots.release()

    def _load(self, url: str) -> Client:
        parts = _URL.fullmatch(url)
        if parts is None or _DOT_SEGMENT.search(parts["target"]) or int(parts["port"] or 0) > 65535:
            raise BridgeError("invalid_client", phrase("oauth.unknown_client"))
        try:
            metadata = json.loads(self._fetch(parts["host"], int(parts["port"] or 443), parts["target"]))
        except (OSError, ValueError, RecursionError) as error:
            # One message for every cause, so that nobody learns which private names exist.
            raise BridgeError("invalid_client", phrase("oauth.no_document", url=url)) from error
        if not isinstance(metadata, dict) or metadata.get("client_id") != url:
            raise BridgeError("invalid_client", phrase("oauth.foreign_document", url=url))
        return parse_client(url, metadata)

    def _fetch(self, host: str, port: int, target: str) -> bytes:
        from chatgpt_codex import http_client

        # No stranger controls a chat vendor's name, so it may lead through a proxy, or to an address that one made up.
        if host in CHAT_HOSTS and port == 443:
            connection = http_client.connect_by_proxy(f"https://{host}", _STEP_SECONDS)
        else:
            connection = http_client.connect_public(host, port, 2 * _STEP_SECONDS)
        with contextlib.closing(connection):
            connection.timeout = _STEP_SECONDS
            answer = http_client.exchange(connection, target, None, {"Accept": "application/json"}, MAX_DOCUMENT_BYTES)
        if answer.status != 200:
            raise ConnectionError(f"status {answer.status}")
        return answer.body
