"""OAuth's place in the server: its paths and its tokens. The endpoints are loaded when a client first uses one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chatgpt_codex.oauth.site import AUTHORIZE, REGISTER, REVOKE, TOKEN
from chatgpt_codex.server.application import RESOURCE_METADATA, Route
from chatgpt_codex.server.messages import Request
from chatgpt_codex.state.config import Config
from chatgpt_codex.state.home import State
from chatgpt_codex.tools.caller import Caller

if TYPE_CHECKING:
    from chatgpt_codex.server.oauth_endpoints import Endpoints

_GET, _POST = ("GET", "HEAD"), ("POST",)


class OAuthFront:
    def __init__(self, state: State, mcp_paths: Sequence[str] = ("/mcp",), teams: bool = False) -> None:
        """Without `teams`, a sign-in that a relay once made for a team in this state folder is worth nothing."""
        self._state = state
        self._mcp_paths = mcp_paths
        self._teams = teams
        issuer = Route(_GET, lambda _, config: self._endpoints.server_metadata(config), any_origin=True)
        self.routes = {
            RESOURCE_METADATA: self._resource(mcp_paths[0]),
            **{RESOURCE_METADATA + path: self._resource(path) for path in mcp_paths},
            "/.well-known/oauth-authorization-server": issuer,
            "/.well-known/openid-configuration": issuer,
            AUTHORIZE: Route(("GET", "POST"), lambda *given: self._endpoints.authorize(*given)),
            REGISTER: Route(_POST, lambda *given: self._endpoints.register(*given), any_origin=True),
            TOKEN: Route(_POST, lambda *given: self._endpoints.token(*given), any_origin=True),
            REVOKE: Route(_POST, lambda *given: self._endpoints.revoke(*given), any_origin=True),
        }

    def credential(self, request: Request, config: Config) -> Caller | None:
        from chatgpt_codex.oauth.grants import Grants

        grant = Grants(self._state.store).of_access(request.bearer)
        if grant is None or grant.consent.audience != config.base_url or (grant.consent.team and not self._teams):
            return None
        return Caller(f"oauth:{grant.id}", grant.consent.client_name, grant.consent.scope, team=grant.consent.team)

    def _resource(self, mcp_path: str) -> Route:
        return Route(_GET, lambda _, config: self._endpoints.resource_metadata(config, mcp_path), any_origin=True)

    @functools.cached_property
    def _endpoints(self) -> Endpoints:
        from chatgpt_codex.server.oauth_endpoints import Endpoints

        return Endpoints(self._state, self._mcp_paths)
