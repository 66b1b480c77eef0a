"""The application, which turns a request into a response."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from chatgpt_codex import __version__
from chatgpt_codex.errors import BridgeError, as_bridge_error
from chatgpt_codex.limits import fit_json
from chatgpt_codex.server import auth, mcp
from chatgpt_codex.server.messages import Request, Response, error_response, json_response, method_not_allowed
from chatgpt_codex.server.openapi import openapi_document
from chatgpt_codex.state.audit_log import AuditEntry
from chatgpt_codex.state.config import Config
from chatgpt_codex.state.home import State
from chatgpt_codex.state.permissions import Effect
from chatgpt_codex.tools.bridge import Invoker
from chatgpt_codex.tools.call import Caller
from chatgpt_codex.tools.catalog import tool_named

GET, POST = ("GET", "HEAD"), ("POST",)
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_ANYONE = Caller("", "")
_PRIVACY = b"""Privacy

This service runs on its owner's own computer. It gives the assistant that the owner connected the files and
command output that the assistant asks for, from the folders that the owner shared. It keeps a log of calls and
copies of changed files on that computer, and sends no telemetry.
"""


class Route(NamedTuple):
    """A path that needs no bearer token, or checks a credential of its own."""

    methods: tuple[str, ...]
    handle: Callable[[Request, Config], Response]
    any_origin: bool = False
    """Whether any web page may call it."""
    error_page: Callable[[Request, BridgeError], Response] | None = None
    """For a page that people open: it shows every failure itself, and no other site may read it."""

    def answer(self, request: Request, config: Config) -> Response:
        if request.method not in self.methods:
            return method_not_allowed(", ".join(self.methods))
        return self.handle(request, config)


class Application:
    """Routes requests. It checks the config, `Host`, `Origin` and credential, in that order, before a body is read."""

    def __init__(
        self,
        state: State,
        invoker: Invoker,
        credentials: Sequence[auth.Credential],
        routes: Mapping[str, Route],
        mcp_paths: Sequence[str] = ("/mcp",),
    ) -> None:
        self._state = state
        self._invoker = invoker
        self._authenticator = auth.Authenticator(credentials)
        self._mcp_paths = mcp_paths
        # `instance` lets a check see that a public address leads to this very process.
        health = {"ok": True, "service": "chatgpt-codex", "version": __version__, "instance": os.urandom(8).hex()}
        self._routes = {
            "/health": Route(GET, lambda *_: json_response(health)),
            "/privacy": Route(GET, lambda *_: Response(200, _PRIVACY, "text/plain; charset=utf-8")),
            "/openapi.json": Route(GET, self._openapi),
            **routes,
        }

    def handle(self, request: Request) -> Response:
        route = self._routes.get(request.path)
        try:
            config = self._state.config.read()
            auth.check_host(request, config)
            if route is None or not route.any_origin:
                auth.check_origin(request, config)
        except BridgeError as error:
            response = self._refuse(request, error)
            return route.error_page(request, error) if route and route.error_page else response
        if route and route.error_page:
            try:
                return route.answer(request, config)
            except (BridgeError, OSError) as error:
                return route.error_page(request, as_bridge_error(error))
        try:
            response = self._dispatch(request, config, route)
        except BridgeError as error:
            response = error_response(error)
        origin = request.headers.get("origin")
        return response if origin is None else response.with_headers(*auth.cors_headers(origin))

    def _dispatch(self, request: Request, config: Config, route: Route | None) -> Response:
        if request.method == "OPTIONS":
            return auth.preflight(request)
        if route is not None:
            return route.answer(request, config)
        if request.path.startswith("/.well-known/"):
            raise BridgeError("not_found", "No such document.")
        path = request.path.rstrip("/")
        mcp_path = path.removesuffix("/call")
        is_mcp = mcp_path in self._mcp_paths
        metadata = config.base_url + RESOURCE_METADATA + (mcp_path if is_mcp else self._mcp_paths[0])
        try:
            caller = self._authenticator.identify(request, config)
        except BridgeError as error:
            response = self._refuse(request, error)
            if response.status == 401:
                return response.with_headers(auth.challenge(metadata, "invalid_token" if request.bearer else ""))
            return response.with_headers(("Retry-After", "60")) if response.status == 429 else response
        if request.method != "POST":
            return method_not_allowed("POST")
        chat = request.headers.get("openai-conversation-id") or request.headers.get("x-openai-session")
        caller = caller.in_chat(chat)
        if is_mcp:
            exchange = mcp.McpExchange(self._invoker, config, caller, metadata, lambda: self._read_only(config, caller))
            return exchange.answer(request) if path == mcp_path else exchange.answer_simple(request)
        if (tool := tool_named(path[1:])) and not tool.is_action:
            raise BridgeError("unknown_tool", f"`{path[1:]}` is offered only through MCP.")
        return Response(200, fit_json(self._invoker.invoke(config, caller, path[1:], request.json()).result))

    def _openapi(self, request: Request, config: Config) -> Response:
        return json_response(openapi_document(self._invoker.tools(), config.base_url, self._read_only(config, _ANYONE)))

    def _read_only(self, config: Config, caller: Caller) -> bool:
        """Whether the caller can write nowhere. A relay has no workspaces of its own, so there the scope decides."""
        permissions = self._state.permissions.read()
        writable = [permissions.of(name).write for name in config.workspaces if caller.reaches(name)]
        return not caller.scope.covers(Effect.WRITE) or (bool(writable) and not any(writable))

    def _refuse(self, request: Request, error: BridgeError) -> Response:
        entry = AuditEntry(time.time(), request.source, "", "-", f"{request.method} {request.path[:80]}", error.code)
        self._state.audit_log.show_unauthenticated(request.source, entry)
        return error_response(error)
