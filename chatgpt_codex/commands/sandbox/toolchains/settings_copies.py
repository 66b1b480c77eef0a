"""The owner's package-manager settings as commands get them: mirrors and certificates, and no credential.

A setting is kept only if its key is known to be harmless. Proxies are left out, as commands have the bridge's.
"""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from chatgpt_codex.commands.sandbox.toolchains.manager_settings import PNPM_STORE, ManagerSettings, owner_settings
from chatgpt_codex.workspace.git import read_small

CREDENTIAL = re.compile(rb"(?im)://[^/\s@]+@|/t/[\w-]{8}|^[^#;\n]*(?:token|password|secret|_auth|_key)\w*\s*[=:]")

_PNPM_SETTINGS = "Library/Preferences/pnpm/rc" if sys.platform == "darwin" else ".config/pnpm/rc"
_CERTIFICATE_KEYS = r"cert|ca-?file|cainfo|ssl[-_]verify|httpsCaFilePath|caFilePath|:ssl_ca_cert"
_KEPT_KEY = re.compile(
    rf"(?i){_CERTIFICATE_KEYS}|(?:extra[-_])?index(?:[-_]url|-strategy)?|find[-_]links|trusted[-_]host|timeout|retries"
    r"|name|url|default|explicit|format|native-tls|system-certs|allow-insecure-host|python-preference|exclude-newer"
    r"|require-virtualenv|no-index|(?:virtualenvs\.)?(?:in-project|create)"
    r"|(?:\w+_)?channels|conda-forge|bioconda|pytorch|channel_(?:alias|priority)|solver"
    r"|(?:@[\w.-]+:)?registry|npmRegistryServer|unsafeHttpWhitelist|strict-ssl|disturl|nodedir|\w+[-_]mirror"
    r"|ignore-scripts|enableScripts|legacy-peer-deps|save-(?:exact|prefix)|engine-strict|fund|audit|node-?linker"
    r"|omit-lockfile-registry-resolved|shamefully-hoist|auto-install-peers|min(?:imum)?-release-age"
    r"|replace-with|protocol|linker|rustflags|jobs"
    r"|GO(?:PROXY|SUMDB|NOSUMDB|PRIVATE|NOPROXY|INSECURE|FLAGS|TOOLCHAIN)|GO111MODULE"
    r"|org\.gradle\.(?:java\.home|parallel|caching|workers\.max)|:sources|BUNDLE_MIRROR__.*"
)
_KEY = re.compile(
    r"""\s*["']?((?:@[\w.-]+:|:|BUNDLE_MIRROR__HTTPS?:)?[^\s"'=:,\[\]{}]+)["']?(?:\s*=|:(?=\s|$)|\s+(?=["\w]))"""
)
_SECTION = re.compile(r"""\[\[?[\w."' -]+\]\]?\s*""")
_PART_OF_VALUE = re.compile(r"""(?:\s*-\s|\s|(?=[]"']))\s*(?:"[^"]*"|'[^']*'|[^\s=]+|\{.*\}),?\s*""")
_HEADING = re.compile(r"""\s*["']?[\w@.-]+["']?:\s*""")
_SECRET_WORD = re.compile(r"(?i)token|passw|secret|credential|_auth|bearer|authorization|api_?key")
# Some registries take a token as a part of the path, or as a parameter.
_TOKEN_IN_URL = re.compile(r"://[^\s\"'<]*?(?:\?|/t/|/(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{16})")
_KEPT_OF_MAVEN = re.compile(
    r"/(?:mirrors|pluginGroups|activeProfiles)(?:/\w+)*"
    r"|/profiles(?:/profile(?:/id|/activation(?:/activeByDefault|/jdk)?|/(?:repositories|pluginRepositories).*)?)?"
)


def without_login(text: str) -> str:
    """`text`, with the user and password taken out of each URL."""
    return re.sub(r'(?<=://)[^/\s"]*@', "", text)


def settings_copies(is_safe: Callable[[str], bool]) -> dict[str, bytes]:
    """By its name under HOME, the copy of each file whose path `is_safe` to follow."""
    files = [file for file in owner_settings() if is_safe(file.path)]
    copies = {file.name: copy for file in files if (copy := copy_of(file)).strip()}
    own = f"\nstore-dir=${{{PNPM_STORE}}}\npackage-import-method=clone-or-copy\n"
    return {**copies, _PNPM_SETTINGS: copies.get(_PNPM_SETTINGS, b"") + own.encode()}


def certificate_files(copies: Mapping[str, bytes]) -> Iterator[str]:
    """The bundles that the settings name."""
    for copy in copies.values():
        for path in re.findall(rf"""(?im)^\s*(?:{_CERTIFICATE_KEYS})[\s=:"']+(/[^"'\n]*)""".encode(), copy):
            content = read_small(Path(os.fsdecode(path.strip())))
            if b"BEGIN CERTIFICATE" in content and b"PRIVATE KEY" not in content:
                yield os.fsdecode(path.strip())


@functools.lru_cache(maxsize=64)
def copy_of(file: ManagerSettings) -> bytes:
    data = read_small(Path(file.path))
    text = data.decode("utf-8-sig", "replace")
    if file.name.endswith("settings.xml"):
        return _maven_copy(data)
    if file.name.startswith((".gradle/init", ".m2/", ".cargo/")):
        # A script is given whole or not at all, and cargo's settings also say how to build.
        if not (CREDENTIAL.search(data) or _SECRET_WORD.search(text) or _TOKEN_IN_URL.search(text) or "proxy" in text):
            return data
        if not file.name.startswith(".cargo/"):
            return b""
    return "".join(_kept_lines(without_login(text))).encode()


def _kept_lines(text: str) -> Iterator[str]:
    """Serves INI, TOML, YAML and properties alike: a line is a section, a setting, or a further part of a value."""
    kept, headings = False, list[tuple[int, str]]()
    for line in re.sub(r"(?m)(?:^|[ \t])[#;].*", "", text).splitlines(keepends=True):
        if not line.strip():
            continue
        if _SECTION.fullmatch(line):
            kept = False
            yield line
        elif not _PART_OF_VALUE.fullmatch(line) or _HEADING.fullmatch(line):
            key, indent = _KEY.match(line), len(line) - len(line.lstrip())
            kept = bool(key and _KEPT_KEY.fullmatch(key[1]))
            # YAML's are given only with a setting under them.
            headings = [heading for heading in headings if heading[0] < indent]
            headings += [(indent, line)] if not kept and _HEADING.fullmatch(line) else []
        if kept and not _SECRET_WORD.search(line) and not _TOKEN_IN_URL.search(line):
            yield from (heading for _, heading in headings)
            headings = []
            yield line


def _maven_copy(data: bytes) -> bytes:
    from xml.etree import ElementTree

    def prune(element: ElementTree.Element, path: str) -> None:
        element.tag, element.attrib = element.tag.rpartition("}")[2], {}
        element.text = element.text and without_login(element.text)
        for child in list(element):
            inner = f"{path}/{child.tag.rpartition('}')[2]}"
            if _KEPT_OF_MAVEN.fullmatch(inner) and not _TOKEN_IN_URL.search(child.findtext("{*}url", "")):
                prune(child, inner)
            else:
                element.remove(child)

    try:
        settings = ElementTree.fromstring(data)
    except ElementTree.ParseError:
        return b""
    prune(settings, "")
    copy: bytes = ElementTree.tostring(settings)
    return copy
