"""Which names are secret, and which settings are protected. File tools and the command sandbox share these rules.

Every rule compares folded names, so no other spelling that a file system takes for the same file gets past it.
"""

from __future__ import annotations

import functools
import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from chatgpt_codex.workspace.fs.dependencies import is_installed
from chatgpt_codex.workspace.fs.globs import Globs
from chatgpt_codex.workspace.git.credentials import holds_credential
from chatgpt_codex.workspace.git.repository import read_small

if TYPE_CHECKING:
    from chatgpt_codex.workspace.fs.secret_links import SecretLinks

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
_SECRET_PATHS = ("/.docker/config.json", "/.codex/auth.json", "/.config/gh/hosts.yml", "/.cargo/credentials.toml")
_STAGE = r"(?:prod(?:uction)?|stag(?:e|ing)|dev(?:elopment)?|local|live|qa|uat)"
_SECRET_NAME = rf"""(?sx)
    \.env(?:[._-].*)? | .*\.env | \.envrc | \.flaskenv | \.dev\.vars(?:\..*)?
  | .*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate|tfvars|tfvars\.json)
  | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)? | [^.]*_(?:rsa|ed25519) | (?:deploy|private|ssh)[_-]key
  | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.htpasswd | \.git-credentials | \.vault-token | \.s3cfg
  | \.?credentials(?:\.csv)? | \.secrets | kubeconfig
  | (?:[^.]*\.|{_STAGE}[_-])?(?:credentials|secrets?)(?:[_-]{_STAGE})?(?:\.[^.]+)*\.(?:json|ya?ml|toml|ini)
  | (?:client_secret|service[_-]?account|application_default_credentials).*\.json
"""
# What editors, file managers, backups and people add to a name: at its end, before its extension, or in front.
_COPY_MARK = r"""(?x) (?=[~\#\ (._-]|\Acopy) (?:
    (?: [~\#] | \.~\d+~ | \ ?\([^()]*\) | (?:\ -)?\ (?:copy|副本) | [ ._-]\d[\dtz:]*
      | [ ._-](?:bak|bk|bkp|backup|copy|old|new|orig|original|prev|save|saved|te?mp|rej)\d*
    ) (?=(?:\.[a-z]\w*)?\Z)
  | \.(?:sw[a-p]|un~|gz|bz2|xz|zst|zip)\Z | \A(?:\.?\# | \._ | copy\ of\  | \.(?=.+\.(?:sw[a-p]|un~)\Z))
)"""
# What programs add to the name of a file while they save it. Six random characters are `mkstemp`'s.
_DRAFT_MARK = r"""(?x) (?=[._~]) (?:
    (?: ___jb_\w+___ | \.(?:vsctmp|crswap|crdownload|part|partial|kate-swp) | \.sb-\w+-\w+ | [.~]te?mp[._-][\d.a-f-]+
      | \.(?!sample|schema|public|pubkey|sha\d|jinja2|golden|liquid|svelte|groovy|gradle|coffee|config|module)[a-z\d]{6}
    )\Z | \A\.(?=\.)
)"""
# The bridge writes a file under this name first. It is no copy of the state folder.
_OWN_DRAFT = r"\.chatgpt-codex-[\da-f-]+\.tmp"
_MOST_COPY_MARKS = 8
_PUBLIC_NAME = r"""(?sx)
    (?:.*[._-])?(?:example|sample|template|tmpl)(?:\.\w+)? | \.env.*\.(?:dist|schema|d\.ts) | .*\.schema\.\w+
  | (?:.*[._-])?(?:cacerts?|ca|ca-bundle|roots|chain|fullchain|pub|public|pubkey)\.pem | cert\.pem
"""
_PATTERNS = (
    sorted(_SECRET_FOLDERS),
    _SECRET_PATHS,
    _SECRET_NAME,
    _COPY_MARK,
    _DRAFT_MARK,
    _OWN_DRAFT,
    _MOST_COPY_MARKS,
    _PUBLIC_NAME,
)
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


InnerPatterns = tuple[str, Sequence[str], Sequence[str]]
"""The folder of a workspace inside this one, with the patterns that it opens and hides."""


class SecretRules:
    """What is hidden in one workspace under one state of the owner's permissions.

    Only a bare repository's config is judged by content.
    """

    def __init__(
        self,
        private: Sequence[str],
        opened: Sequence[str],
        hidden: Sequence[str],
        inner: Sequence[InnerPatterns] = (),
        included: Sequence[str] = (),
        root: Path | None = None,
        links: SecretLinks | None = None,
    ) -> None:
        """`included` are the files that git's configs include and that hold a credential."""
        self.links = links
        """What these learn later holds here at once, and so for running jobs."""
        linked = sorted(links.known) if links else []
        self._root, self._credentials = root, sorted(map(fold, included))
        self._private = tuple(fold(path) + "/" for path in private)
        self.fingerprint = ascii((private, opened, hidden, inner, self._credentials, linked, _PATTERNS)).encode()
        """Equal for two sets of rules that hide the same files."""
        paths = [path.split("/") for path in (*_SECRET_PATHS, *hidden)]
        self.path_endings = {"", "/any", *("/" + "/".join(p[n:]) for p in paths for n in range(1, len(p)) if p[n])}
        """What may make a secret's path of a folder's."""
        self._hides_by_path = bool(private or hidden or inner or self._credentials)
        self._opened = Globs(map(fold, opened)).matches
        self._hidden = Globs(map(fold, hidden)).matches
        self._inner = [(fold(folder) + "/", SecretRules((), opens, hides)) for folder, opens, hides in inner]

    def is_private(self, relative: str) -> bool:
        """Whether it is the bridge's own state, which no permission opens."""
        return bool(self._private) and (fold(relative) + "/").startswith(self._private)

    def is_hidden(self, relative: str, folder: bool = False) -> bool:
        """Whether it is secret or private. A `folder` named like a secret file, as a virtual environment is, is not."""
        if self.has_secret_name(relative, folder):
            return True
        holds = bool(self._credentials) and fold(relative) in self._credentials
        return (holds or self._is_bare_config_with_credential(relative)) and not self._opened(fold(relative))

    def has_secret_name(self, relative: str, folder: bool = False) -> bool:
        """Whether it is hidden whatever it holds."""
        path = fold(relative)
        linked = self.links.other_names(path) if self.links and self.links.known else ()
        if linked and not self._opened(path) and any(self._names_secret(name, folder) for name in linked):
            return True
        return self.is_private(relative) or self._names_secret(path, folder)

    def is_package_file(self, relative: str) -> bool:
        """Whether it is an installed package's own, such as a test key, and so not kept from commands."""
        return is_installed(relative) and not (self.links and self.links.is_linked(relative))

    def _names_secret(self, path: str, folder: bool) -> bool:
        for prefix, rules in self._inner:
            below = path.removeprefix(prefix)
            if below != path and rules._hidden(below) and not rules._opened(below):
                return True
        return (_is_secret(path, folder) or (self._hides_by_path and self._hidden(path))) and not self._opened(path)

    def hidden_among(self, prefix: str, names: Collection[str]) -> set[str]:
        """Which of the files in one folder are hidden. `prefix` is empty or ends with a slash."""
        is_linked = self.links and self.links.known and (not prefix or self.links.is_linked(prefix[:-1]))
        if not self._hides_by_path and not is_linked and "/." not in "/" + fold(prefix):
            names = [name for name in names if name == "config" or _is_secret_name(fold(name))]
        return {name for name in names if self.is_hidden(prefix + name)}

    def _is_bare_config_with_credential(self, relative: str) -> bool:
        """Known by its content, as a command could delete the `HEAD` beside it."""
        if self._root is None or relative.rpartition("/")[2] != "config" or is_git_data(relative):
            return False
        text = os.fsdecode(read_small(self._root / relative))
        return "repositoryformatversion" in text and holds_credential(text)


def _is_secret(path: str, folder: bool) -> bool:
    above, _, name = f"/{path}".rpartition("/")
    if "/." in f"/{path}" and any(_is_secret_folder(part) for part in path.split("/") if part.startswith(".")):
        return True
    if folder:
        return False
    return _is_secret_name(name) or (
        "/." in above and any(f"{above}/{original}".endswith(_SECRET_PATHS) for original in _originals(name))
    )


@functools.lru_cache(maxsize=256)
def _is_secret_folder(name: str) -> bool:
    return not (re.fullmatch(_OWN_DRAFT, name) or _SECRET_FOLDERS.isdisjoint(_originals(name)))


@functools.lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    for original in _originals(name):
        if re.fullmatch(_SECRET_NAME, original):
            return not re.fullmatch(_PUBLIC_NAME, original)
    return False


def _originals(name: str) -> Iterator[str]:
    """The name, and then each name that it may be a copy of."""
    for _ in range(_MOST_COPY_MARKS):
        yield name
        name, marks = re.subn(_COPY_MARK, "", name)
        if not marks:
            name, marks = re.subn(_DRAFT_MARK, "", name)
        if not marks:
            return
