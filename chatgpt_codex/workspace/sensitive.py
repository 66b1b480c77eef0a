"""Which names are secret, and which settings are protected. File tools and the command sandbox share these rules.

Every rule compares folded names, so no other spelling that a file system takes for the same file gets past it.
"""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Callable, Sequence

from chatgpt_codex.workspace.globs import Globs

TOOL_SETTINGS = (
    ".codex",
    ".claude",
    ".gemini",
    ".mcp.json",
    ".vscode/tasks.json",
    ".vscode/settings.json",
    ".vscode/mcp.json",
    ".cursor/mcp.json",
    ".cursor/hooks.json",
)
"""Files and folders, at any depth, that make another local tool run code unasked."""

_SECRET_FOLDERS = frozenset((".ssh", ".gnupg", ".aws", ".azure", ".kube", ".secrets", ".envs", ".chatgpt-codex"))
_SECRET_PATHS = ("/.docker/config.json", "/.codex/auth.json", "/gh/hosts.yml", "/.cargo/credentials.toml")
_SECRET_NAME = r"""(?sx)(?:
    \.env(?:[._-].*)? | .*\.env | \.envrc | \.flaskenv | \.dev\.vars(?:\..*)?
  | .*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate|tfvars)
  | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)? | [^.]*_(?:rsa|ed25519) | (?:deploy|private|ssh)[_-]key
  | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.htpasswd | \.git-credentials | \.vault-token | \.s3cfg
  | \.?credentials(?:\.(?:json|ya?ml|toml|ini|csv))? | \.?secrets?\.(?:json|ya?ml|toml|ini) | \.secrets | kubeconfig
  | (?:client_secret|service[_-]?account|application_default_credentials).*\.json
)(?:~|\.(?:bak|backup|old|orig|save|swp))?"""
_PUBLIC_NAME = r"""(?sx)
    (?:.*[._-])?(?:example|sample|template|tmpl)(?:\.\w+)? | \.env.*\.(?:dist|schema|d\.ts)
  | (?:.*[._-])?(?:cacerts?|ca|ca-bundle|roots|chain|fullchain|pub|public|pubkey)\.pem | cert\.pem
"""
# HFS+ skips these when it compares names.
_IGNORABLE = dict.fromkeys((*range(0x200C, 0x2010), *range(0x202A, 0x202F), *range(0x206A, 0x2070), 0xFEFF))


def fold(path: str) -> str:
    """The form in which names are compared: letter case and Unicode look-alikes aside."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFKC", path.translate(_IGNORABLE)).casefold()


def is_git_data(relative: str) -> bool:
    return "/.git/" in f"/{fold(relative)}/"


def is_tool_setting(relative: str) -> bool:
    enclosed = f"/{fold(relative)}/"
    return "/." in enclosed and any(f"/{setting}/" in enclosed for setting in TOOL_SETTINGS)


class Rules:
    """What is hidden in one workspace under one state of the owner's permissions. It never changes."""

    def __init__(self, private: Sequence[str], opened: Sequence[str], hidden: Sequence[str]) -> None:
        self._private = tuple(fold(path) + "/" for path in private)
        self._opened = Globs(map(fold, opened)).matches
        self._hidden = Globs(map(fold, hidden)).matches

    def is_private(self, relative: str) -> bool:
        """Whether it is the bridge's own state, which no permission opens."""
        return bool(self._private) and (fold(relative) + "/").startswith(self._private)

    def is_hidden(self, relative: str, folder: bool = False) -> bool:
        """Whether it is secret or private. A `folder` named like a secret file, as a virtual environment is, is not."""
        if self.is_private(relative):
            return True
        path = fold(relative)
        return (_is_secret(path, folder) or self._hidden(path)) and not self._opened(path)


def _is_secret(path: str, folder: bool) -> bool:
    enclosed = "/" + path
    if "/." in enclosed and not _SECRET_FOLDERS.isdisjoint(path.split("/")):
        return True
    secret, public = _name_patterns()
    name = path.rpartition("/")[2]
    return not folder and (bool(secret(name) and not public(name)) or enclosed.endswith(_SECRET_PATHS))


@functools.cache
def _name_patterns() -> tuple[Callable[[str], object], Callable[[str], object]]:
    return re.compile(_SECRET_NAME).fullmatch, re.compile(_PUBLIC_NAME).fullmatch
