"""The owner's terminal: everything that a command shows or asks goes through it."""

from __future__ import annotations

import argparse
import json
import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import localize, phrase
from chatgpt_codex.state import permissions, workspaces
from chatgpt_codex.state.audit_log import AuditEntry
from chatgpt_codex.state.home import State

T = TypeVar("T")

# Control and direction characters in a file name or a command must not drive the owner's terminal.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


class Terminal:
    """What a command is handed: its arguments, the state, and input and output in the owner's language."""

    def __init__(self, args: argparse.Namespace, state: State, language: str) -> None:
        self.args = args
        self.state = state
        self.language = language
        self.questions = 0
        """How many the owner has been asked."""

    def local(self, text: str) -> str:
        return localize(text, self.language, on_terminal=True)

    def text(self, key: str, /, **values: object) -> str:
        return self.local(phrase(key, **values))

    def say(self, key: str, /, **values: object) -> None:
        self.show(phrase(key, **values))

    def show(self, text: str = "") -> None:
        sys.stdout.write(_printable(self.local(text)) + "\n")
        sys.stdout.flush()

    def warn(self, text: str) -> None:
        """Show an error or progress, apart from the output that a script reads."""
        sys.stderr.write(_printable(self.local(text)) + "\n")
        sys.stderr.flush()

    def report(self, data: object, lines: Iterable[str]) -> None:
        """Show `data` under `--json`, and otherwise `lines`."""
        if self.args.json:
            sys.stdout.write(json.dumps(data, indent=2) + "\n")
            sys.stdout.flush()
        else:
            for line in lines:
                self.show(line)

    def table(self, rows: Sequence[Sequence[str]]) -> list[str]:
        """Rows as lines with their columns aligned."""
        cells = [[self.local(cell).replace("\n", " ") for cell in row] for row in rows]
        widths = [max(map(_width, column)) for column in zip(*cells)]
        return ["  ".join(c + " " * (w - _width(c)) for c, w in zip(row, widths)).rstrip() for row in cells]

    def listing(self, prefix: str, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> list[str]:
        """A table of these keys of each row, each under the catalogue's entry `prefix + key`."""
        heading = [phrase(prefix + column) for column in columns]
        return self.table([heading, *([row[column] or "-" for column in columns] for row in rows)])

    @property
    def interactive(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()

    def ask(self, question: str) -> str:
        """The owner's answer; without a terminal nothing is asked, and the answer is empty."""
        self.questions += 1
        return self._read_answer(question) or ""

    def choose(self, question: str, options: Mapping[str, T]) -> T | None:
        """Ask until the answer is one of `options`. None if there is no terminal, or its input has ended."""
        self.questions += 1
        while (answer := self._read_answer(question)) is not None:
            if answer.lower() in options:
                return options[answer.lower()]
        return None

    def _read_answer(self, question: str) -> str | None:
        try:
            return input(_printable(self.local(question)) + " ").strip() if self.interactive else None
        except EOFError:
            return None

    def confirm(self, question: str) -> bool:
        return self.ask(f"{self.local(question)} [y/N]").lower() in ("y", "yes", self.text("cli.yes"))

    def consented(self, switch: str, question: str) -> bool:
        """Whether a permission is on; the owner is asked until they have said yes once."""
        if getattr(self.state.permissions.read().shared, switch):
            return True
        if agreed := self.confirm(question):
            permissions.authorize(self.state.permissions, None, {switch: True})
        return agreed

    def project(self) -> tuple[str, Path]:
        """The workspace that holds `--path`, and its folder. A folder that is not shared has no name."""
        path = Path(self.args.path).expanduser().resolve()
        if not path.is_dir():
            raise BridgeError("not_found", phrase("state.no_folder", path=self.args.path))
        config = self.state.config.read()
        name = workspaces.containing(config, path)
        return ("", path) if name is None else (name, workspaces.root_of(config, name))


def _width(text: str) -> int:
    import unicodedata

    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def entry_line(entry: AuditEntry, time_format: str = "%H:%M:%S") -> str:
    when = time.strftime(time_format, time.localtime(entry.time))
    target = f"{entry.workspace}: {entry.target}" if entry.workspace else entry.target
    line = f"{when}  {entry.client:<12} {entry.tool:<16} {target}  {entry.outcome}  {entry.milliseconds:.1f} ms"
    return line.replace("\n", " ")
