"""Random credentials. Only their digests are stored; they are too long to guess, so a plain hash is enough."""

from __future__ import annotations

import hashlib
import secrets


def mint(prefix: str) -> str:
    return prefix + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
