"""The two discovery documents (RFC 9728 and RFC 8414)."""

from __future__ import annotations

from chatgpt_codex.oauth.parameters import OFFLINE_ACCESS, implied_by
from chatgpt_codex.oauth.site import AUTHORIZE, REGISTER, REVOKE, TOKEN
from chatgpt_codex.state.config import Config
from chatgpt_codex.state.effects import Effect

GRANT_TYPES = ("authorization_code", "refresh_token")


def resource_metadata(config: Config, mcp_path: str) -> dict[str, object]:
    return {
        "resource": config.base_url + mcp_path,
        "resource_name": "chatgpt-codex",
        "authorization_servers": config.oauth_authorization_servers or [config.base_url],
        "scopes_supported": implied_by(Effect.EXECUTE),
        "bearer_methods_supported": ["header"],
    }


def server_metadata(config: Config) -> dict[str, object]:
    issuer = config.base_url
    return {
        "issuer": issuer,
        "authorization_endpoint": issuer + AUTHORIZE,
        "token_endpoint": issuer + TOKEN,
        "registration_endpoint": issuer + REGISTER,
        "revocation_endpoint": issuer + REVOKE,
        "scopes_supported": [*implied_by(Effect.EXECUTE), OFFLINE_ACCESS],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "authorization_response_iss_parameter_supported": True,
        "client_id_metadata_document_supported": config.oauth_client_metadata,
    }
