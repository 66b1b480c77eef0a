"""The entry point. Only the module of the command at hand is imported."""

from __future__ import annotations

import argparse
import gc
import io
import locale
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from chatgpt_codex import __version__
from chatgpt_codex.cli.parser import Command
from chatgpt_codex.cli.terminal import Terminal
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import language_of, phrase
from chatgpt_codex.state.home import State
from chatgpt_codex.state.programs import distrust_workspaces

# Each module has `register(root)`, which adds these commands, and a branch in `_load`.
MODULES = {
    "serve": ("serve", "service"),
    "console": ("console",),
    "check": ("status", "doctor", "api-smoke", "openapi", "verify"),
    "access": ("token", "rotate-token", "channel", "pair", "clients"),
    "authorize": ("authorize",),
    "requests": ("requests",),
    "workspace": ("workspace",),
    "history": ("log", "changes", "undo", "apply"),
    "runs": ("runs", "gates"),
    "connect": ("connect",),
    "builder": ("builder",),
    "codex.parser": ("codex",),
    "codex.review": ("commit",),
    "relay": ("relay",),
    "connector": ("connector",),
}


def _load(module: str) -> Callable[[Command], None]:  # noqa: C901
    if module == "serve":
        from chatgpt_codex.cli.serve import register
    elif module == "console":
        from chatgpt_codex.cli.console import register
    elif module == "check":
        from chatgpt_codex.cli.check import register
    elif module == "access":
        from chatgpt_codex.cli.access import register
    elif module == "authorize":
        from chatgpt_codex.cli.authorize import register
    elif module == "requests":
        from chatgpt_codex.cli.requests import register
    elif module == "workspace":
        from chatgpt_codex.cli.workspace import register
    elif module == "history":
        from chatgpt_codex.cli.history import register
    elif module == "runs":
        from chatgpt_codex.cli.runs import register
    elif module == "connect":
        from chatgpt_codex.cli.connect import register
    elif module == "builder":
        from chatgpt_codex.cli.builder import register
    elif module == "codex.parser":
        from chatgpt_codex.cli.codex.parser import register
    elif module == "codex.review":
        from chatgpt_codex.cli.codex.review import register
    elif module == "relay":
        from chatgpt_codex.cli.relay import register
    else:
        from chatgpt_codex.cli.connector import register
    return register


def build_parser(language: str, command: str | None = None) -> argparse.ArgumentParser:
    """The parser for `command`, or for all commands if it is none of them."""
    root = Command.root(language)
    root.option("--version", help="cli.version", action="version", version=f"chatgpt-codex {__version__}")
    needed = [module for module, names in MODULES.items() if command in names]
    for module in needed or MODULES:
        _load(module)(root)
    if not needed:
        root.group_commands()
    return root.parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    early.add_argument("--lang", nargs="?")
    early.add_argument("--config", nargs="?")
    own = words[: words.index("--")] if "--" in words else words
    settings, rest = early.parse_known_args(own)
    language = language_of(settings.lang or _locale())
    # Imports make no garbage, and looking for it among them would cost a twentieth of the start.
    gc.disable()
    parser = build_parser(language, rest[0] if rest else None)
    gc.freeze()
    gc.enable()
    # What follows `--` belongs to the wrapped Codex, untouched.
    wraps = own != words and rest[:1] == ["codex"]
    args = parser.parse_args((own if wraps else words) or ["--help"])
    args.passed_on = words[len(own) + 1 :] if wraps else []
    state = State(config=Path(settings.config) if settings.config else None)
    distrust_workspaces(state)
    try:
        return _run(Terminal(args, state, language))
    finally:
        state.audit_log.flush()
        state.store.close()


def _run(terminal: Terminal) -> int:
    try:
        return int(terminal.args.run(terminal) or 0)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Whoever read the output has gone; Python's last flush would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except BridgeError as error:
        failure = error
    except OSError as error:
        # Unlike a client, the owner is told which file it was.
        failure = BridgeError("os_error", phrase("cli.os_error", reason=error))
    terminal.report({"error": {"code": failure.code, "message": failure.message}}, ())
    terminal.warn(phrase("cli.error", message=failure.message))
    return 1


def _locale() -> str:
    for variable in ("CHATGPT_CODEX_LANG", "LC_ALL", "LC_MESSAGES", "LANG"):
        if os.environ.get(variable):
            return os.environ[variable]
    return locale.setlocale(locale.LC_CTYPE)
