"""`console`, and the background service that serves the page while the bridge runs."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from chatgpt_codex.cli.parser import Command
from chatgpt_codex.cli.serving import Serving, foreground, wait_for_stop
from chatgpt_codex.cli.terminal import Terminal
from chatgpt_codex.console.server import ConsoleAddress, address_file, running_console
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.tools.bridge import Bridge

_START_SECONDS = 15
_POLL_SECONDS = 0.1


def register(root: Command) -> None:
    command = root.command("console", "console.help", _console, json=True)
    command.option("--no-open", help="console.no_open", action="store_true")


@contextlib.contextmanager
def start(serving: Serving) -> Iterator[None]:
    with running_console(serving.bridge, serving=True):
        serving.announce(phrase("console.hint"))
        yield


def _console(terminal: Terminal) -> None:
    state, give_up, told = terminal.state, time.monotonic() + _START_SECONDS, False
    while state.is_serving() and time.monotonic() < give_up:
        with contextlib.suppress(BridgeError, OSError):
            if (address := address_file(state).read()).salt:
                _open(terminal, address)
                return
        if not told:
            terminal.warn(phrase("console.waiting"))
            told = True
        time.sleep(_POLL_SECONDS)
    with foreground(terminal), contextlib.closing(Bridge(state)) as bridge, running_console(bridge, False) as address:
        _open(terminal, address)
        terminal.warn(phrase("console.alone"))
        while address_file(state).read() == address:
            wait_for_stop(_POLL_SECONDS)
        terminal.warn(phrase("console.replaced"))


def _open(terminal: Terminal, address: ConsoleAddress) -> None:
    link = address.link(terminal.language)
    terminal.report({"url": link}, [phrase("console.link", url=link)])
    if terminal.interactive and not terminal.args.no_open and not terminal.args.json:
        import webbrowser

        webbrowser.open(link)
