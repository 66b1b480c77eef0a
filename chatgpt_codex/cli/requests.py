"""`requests`, which shows and decides what clients ask for, and the background service that announces each."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from chatgpt_codex.cli.parser import Command
from chatgpt_codex.cli.serving import Serving
from chatgpt_codex.cli.terminal import Terminal
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.audit_log import AuditEntry
from chatgpt_codex.state.grantable import SETTINGS
from chatgpt_codex.state.requests import REQUEST, AccessRequest, Requests


def register(root: Command) -> None:
    group = root.command("requests", "requests.help", _list, json=True)
    approve = group.command("approve", "requests.approve", functools.partial(_decide, True), json=True)
    approve.option("--always", help="requests.always", action="store_true")
    for command in (approve, group.command("deny", "requests.deny", functools.partial(_decide, False), json=True)):
        command.option("id", help="requests.id", metavar="ID")


@contextlib.contextmanager
def start(serving: Serving) -> Iterator[None]:
    terminal = serving.terminal

    def watch(entry: AuditEntry) -> None:
        if (entry.tool, entry.outcome) == (REQUEST, "pending"):
            request = Requests(terminal.state).get(entry.target.partition(" ")[0])
            if request is not None:
                serving.announce(_described(terminal, request))

    terminal.state.audit_log.watchers.append(watch)
    for request in Requests(terminal.state).pending():
        serving.announce(_described(terminal, request))
    yield


def _list(terminal: Terminal) -> None:
    from chatgpt_codex.approvals.facts import facts_of

    pending = Requests(terminal.state).pending()
    blocks = "\n\n".join(_described(terminal, request) for request in pending)
    facts = [facts_of(terminal.state, request) for request in pending]
    terminal.report({"requests": facts}, [blocks or phrase("approval.none_waiting")])


def _decide(approve: bool, terminal: Terminal) -> int:
    from chatgpt_codex.approvals.decisions import decide
    from chatgpt_codex.approvals.facts import facts_of, wording

    state, args = terminal.state, terminal.args
    request = Requests(state).get(args.id)
    if request is None:
        raise BridgeError("not_found", phrase("requests.unknown", id=args.id))
    choice = "deny" if not approve else "always" if args.always else "hour" if request.kind in SETTINGS else "once"
    taken = decide(state, request, choice, "owner")
    facts = facts_of(state, Requests(state).get(args.id) or request)
    if not taken:
        raise BridgeError("conflict", phrase("requests.not_waiting", status=wording(facts).status))
    terminal.report(facts, filter(None, [wording(facts).status, facts["outcome"]]))
    return int(facts["state"] == "failed")


def _described(terminal: Terminal, request: AccessRequest) -> str:
    from chatgpt_codex.approvals.facts import facts_of, wording

    facts = facts_of(terminal.state, request)
    words = wording(facts)
    rows = [*words.rows, *((commit["id"][:10], commit["subject"]) for commit in facts["commits"])]
    rows += [(phrase("approval.reason"), f"“{facts['reason']}”")] if facts["reason"] else []
    body = [terminal.local(words.means), *terminal.table(rows), terminal.text("requests.how", id=request.id)]
    return "\n  ".join([terminal.local(words.title), *body])
