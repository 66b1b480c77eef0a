"""The revocation endpoint (RFC 7009). Holding a token is enough to give it up; an unknown one is no error."""

from __future__ import annotations

from chatgpt_codex.oauth.grants import Grants
from chatgpt_codex.oauth.parameters import Parameters, required


def revoke_token(grants: Grants, parameters: Parameters) -> None:
    token = required(parameters, "token")
    grant = grants.of_refresh(token)
    if grant is None:
        grants.expire_access(token)
    else:
        grants.revoke(grant.id)
