"""The HTTP side of OAuth: forms in, and JSON, pages or redirects out."""

from __future__ import annotations

import base64
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING
from urllib.parse import unquote

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.oauth import metadata
from chatgpt_codex.oauth.grants import Grants
from chatgpt_codex.oauth.metadata import Issuer
from chatgpt_codex.oauth.parameters import Parameters, parse_form
from chatgpt_codex.oauth.register import register
from chatgpt_codex.oauth.token import issue_tokens, revoke_token
from chatgpt_codex.server.application import GET, POST, RESOURCE_METADATA, Route
from chatgpt_codex.server.messages import Request, Response, json_response, status_of
from chatgpt_codex.server.pages import (
    BODY_BYTES,
    BrowserCookie,
    error_page,
    html_response,
    is_from_own_page,
    language,
    read_form,
)
from chatgpt_codex.state.config import Config
from chatgpt_codex.state.home import State
from chatgpt_codex.state.lazy import lazy
from chatgpt_codex.tools.call import Caller

if TYPE_CHECKING:
    from chatgpt_codex.oauth.authorize import AuthorizationEndpoint


class OAuthRoutes:
    """The routes of the OAuth server, and the `Credential` for its tokens. Making one does not open the store."""

    def __init__(self, state: State, mcp_paths: Sequence[str] = ("/mcp",), teams: bool = False) -> None:
        """Without `teams`, a sign-in that a relay once made for a team in this state folder is worth nothing."""
        self._state = state
        self._mcp_paths = mcp_paths
        self._teams = teams
        refuse = functools.partial(error_page, "oauth.refused", "oauth.nothing_granted")
        self.routes = {
            RESOURCE_METADATA: _resource_metadata_route(mcp_paths[0]),
            **{RESOURCE_METADATA + path: _resource_metadata_route(path) for path in mcp_paths},
            "/.well-known/oauth-authorization-server": Route(GET, _server_metadata, any_origin=True),
            "/.well-known/openid-configuration": Route(GET, _server_metadata, any_origin=True),
            metadata.AUTHORIZE: Route(("GET", "POST"), self._authorize, error_page=refuse),
            metadata.REGISTER: _json_route(_register, 201),
            metadata.TOKEN: _json_route(self._token),
            metadata.REVOKE: _json_route(self._revoke),
        }

    def credential(self, request: Request, config: Config) -> Caller | None:
        grant = Grants(self._state.store).of_access(request.bearer)
        if grant is None or grant.consent.audience != config.base_url or (grant.consent.team and not self._teams):
            return None
        return Caller(grant.credential, grant.consent.client_name, grant.consent.scope, team=grant.consent.team)

    @lazy
    def _authorization(self) -> AuthorizationEndpoint:
        from chatgpt_codex.oauth.authorize import AuthorizationEndpoint

        return AuthorizationEndpoint(self._state, self._teams)

    def _authorize(self, request: Request, config: Config) -> Response:
        from chatgpt_codex.oauth.authorize import Redirect
        from chatgpt_codex.oauth.consent_page import ConsentPage

        _require_built_in(config)
        url, cookie = config.base_url, BrowserCookie(config.base_url)
        form = read_form(request) if request.method == "POST" else None
        # The cookie of a form that was sent to another of the bridge's addresses would stay there.
        visitor = cookie.visitor(request, form) if form and is_from_own_page(request, url) else None
        issuer, query = Issuer(url, self._mcp_paths), parse_form(request.query)
        outcome = self._authorization.handle(issuer, query, form, request.source, visitor)
        if isinstance(outcome, Redirect):
            return cookie.redirect(*outcome)
        page = ConsentPage(language(request), url).consent(outcome, request.query, self._teams)
        return html_response(page, outcome.problem)

    def _token(self, request: Request, config: Config) -> object:
        # Not `invalid_grant`: the client should keep its tokens, which work again once access is renewed.
        config.require_access()
        parameters = {**_basic_client(request), **read_form(request)}
        return issue_tokens(Grants(self._state.store), Issuer(config.base_url, self._mcp_paths), parameters)

    def _revoke(self, request: Request, config: Config) -> object:
        return revoke_token(Grants(self._state.store), read_form(request))


def _resource_metadata_route(mcp_path: str) -> Route:
    return Route(GET, lambda _, config: json_response(metadata.resource_metadata(config, mcp_path)), any_origin=True)


def _server_metadata(request: Request, config: Config) -> Response:
    _require_built_in(config)
    return json_response(metadata.server_metadata(config))


def _register(request: Request, config: Config) -> object:
    _require_built_in(config)
    return register(request.json(BODY_BYTES))


def _require_built_in(config: Config) -> None:
    if config.oauth_authorization_servers:
        raise BridgeError("not_found", phrase("oauth.elsewhere", issuer=config.oauth_authorization_servers[0]))


def _basic_client(request: Request) -> Parameters:
    """Many OAuth libraries name the client in a `Basic` header, even one that has no secret."""
    try:
        client_id = base64.b64decode(request.authorization("basic")).decode().partition(":")[0]
    except ValueError as error:
        raise BridgeError("invalid_request", "The `Authorization` header is malformed.") from error
    return {"client_id": unquote(client_id)} if client_id else {}


def _json_route(answer: Callable[[Request, Config], object], status: int = 200) -> Route:
    """An endpoint that answers in JSON, and refuses in OAuth's own form."""

    def handle(request: Request, config: Config) -> Response:
        try:
            return json_response(answer(request, config), status)
        except BridgeError as error:
            return json_response({"error": error.code, "error_description": error.message}, status_of(error))

    return Route(POST, handle, any_origin=True)
