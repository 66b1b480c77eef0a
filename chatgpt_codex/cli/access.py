"""The commands that say who has access: `token`, `rotate-token`, `channel`, `pair` and `clients`.

Also the background service that shows pairing codes while a server runs.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from chatgpt_codex.cli.parser import Command, minutes
from chatgpt_codex.cli.serving import Serving
from chatgpt_codex.cli.terminal import Terminal
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.oauth.browsers import Browser, Browsers
from chatgpt_codex.oauth.grants import Grant, Grants, digest
from chatgpt_codex.oauth.pairing import CODE_MINUTES, SIGN_IN, Pairing
from chatgpt_codex.oauth.register import host_of
from chatgpt_codex.oauth.revocation import revoke
from chatgpt_codex.relay.protocol import machine_handle, team_name
from chatgpt_codex.state import channel, workspaces
from chatgpt_codex.state.audit_log import AuditEntry
from chatgpt_codex.state.config import APPROVAL_PAGE, Config, format_time
from chatgpt_codex.state.home import State
from chatgpt_codex.tunnel.settings import drop_dead_address

_CLIENT_COLUMNS = ("id", "name", "redirect_host", "scope", "last_used")
_BROWSER_COLUMNS = ("id", "browser", "address", "last_used")


def register(root: Command) -> None:
    root.command("token", "access.token", _token, json=True)
    root.command("rotate-token", "access.rotate", _rotate, json=True)
    group = root.command("channel", "access.channel")
    register_channel = group.command("register", "access.register", _register_channel, json=True)
    register_channel.option("--workspace", help="serve.folder", metavar="PATH", required=True)
    register_channel.option("--public-base-url", help="access.public_url", metavar="URL")
    group.command("status", "access.status", _status, json=True)
    group.command("revoke", "access.revoke", _revoke, json=True)
    for command in (register_channel, group.command("renew", "access.renew", _renew, json=True)):
        command.option("--ttl-minutes", help="access.ttl", type=minutes, metavar="N")

    pair = root.command("pair", "clients.pair", _pair, json=True)
    pair.option("--team", help="clients.pair_team", type=team_name, metavar="TEAM", default="")
    clients = root.command("clients", "clients.help")
    clients.command("list", "clients.list", _list_clients, json=True)
    revoking = clients.command("revoke", "clients.revoke", _revoke_client, json=True)
    revoking.option("client", help="clients.which", metavar="ID", nargs="?")
    revoking.option("--all", help="clients.all", action="store_true")


def channel_facts(config: Config) -> dict[str, object]:
    expires = config.access_expires_at
    return {
        "access": config.access,
        "access_expires_at": None if expires is None else format_time(expires),
        "local_url": config.local_url,
        "public_base_url": config.public_base_url,
        "mcp_url": config.base_url + "/mcp",
        "active_workspace": config.active_workspace,
        "workspaces": config.workspaces,
    }


def _token(terminal: Terminal) -> None:
    token = channel.ensure_token(terminal.state)
    terminal.report({"token": token}, [token])


def _rotate(terminal: Terminal) -> None:
    channel.rotate_token(terminal.state)
    terminal.report({"rotated": True}, [phrase("access.rotated")])


def _register_channel(terminal: Terminal) -> None:
    state, args = terminal.state, terminal.args
    if args.public_base_url is not None:
        channel.set_public_url(state, args.public_base_url)
    workspaces.add(state, Path(args.workspace), activate=True)
    channel.ensure_token(state)
    if args.ttl_minutes is not None:
        channel.limit(state, args.ttl_minutes)
    _status(terminal)


def _status(terminal: Terminal) -> None:
    drop_dead_address(terminal.state)
    config = terminal.state.config.read()
    lines = [config.describe_access(), phrase("access.address", url=config.base_url)]
    if config.active_workspace:
        lines.append(phrase("workspace.active", name=config.active_workspace))
    terminal.report(channel_facts(config), lines)


def _revoke(terminal: Terminal) -> None:
    channel.revoke(terminal.state)
    _status(terminal)


def _renew(terminal: Terminal) -> None:
    channel.renew(terminal.state, terminal.args.ttl_minutes)
    _status(terminal)


def start(serving: Serving) -> contextlib.AbstractContextManager[None]:
    return showing_codes(serving.terminal.state, serving.announce)


@contextlib.contextmanager
def showing_codes(state: State, announce: Callable[[str], None]) -> Iterator[None]:
    """Show a code now, and again whenever a page asks for one. It is a new one once the last is no longer good."""
    pairing, lock, code = Pairing(state.store), threading.Lock(), ""

    def show(again: bool) -> None:
        nonlocal code
        with lock:
            live = pairing.is_live(code)
            code = code if live else pairing.issue()
            if again or not live:
                announce(_code_line(code))

    def watch(entry: AuditEntry) -> None:
        if entry.tool == SIGN_IN and entry.outcome != "ok":
            show(again=entry.outcome == "asked")

    if not state.config.read().oauth_authorization_servers:
        show(again=False)
    state.audit_log.watchers.append(watch)
    yield


def _code_line(code: str) -> str:
    return phrase("clients.code", code=code, minutes=CODE_MINUTES)


def _pair(terminal: Terminal) -> None:
    config, membership = terminal.state.config.read(), terminal.state.membership.read()
    code = Pairing(terminal.state.store).issue(terminal.args.team)
    pages = [config.base_url + APPROVAL_PAGE] if config.workspaces else []
    if membership.relay:
        pages.append(f"{membership.relay}{APPROVAL_PAGE}?machine={machine_handle(digest(membership.token))}")
    lines = [_code_line(code), *(phrase("clients.pair_at", url=url) for url in pages)]
    terminal.report({"code": code, "expires_in": CODE_MINUTES * 60, "pages": pages}, lines)


def _list_clients(terminal: Terminal) -> None:
    clients = [_client_facts(grant) for grant in Grants(terminal.state.store).all()]
    browsers = [_browser_facts(browser) for browser in Browsers(terminal.state).all()]
    columns = (*_CLIENT_COLUMNS, "team") if any(client["team"] for client in clients) else _CLIENT_COLUMNS
    lines = terminal.listing("clients.column_", columns, clients) if clients else [phrase("clients.none")]
    lines += ["", *terminal.listing("clients.column_", _BROWSER_COLUMNS, browsers)] if browsers else []
    terminal.report({"clients": clients, "browsers": browsers}, lines)


def _revoke_client(terminal: Terminal) -> None:
    wanted = terminal.args.client
    if terminal.args.all == (wanted is not None):
        raise BridgeError("invalid_arguments", phrase("clients.name_one"))
    grants, browsers = revoke(terminal.state, wanted)
    names = {grant.id: grant.consent.client_name for grant in grants} | {each.id: each.name for each in browsers}
    if wanted is not None and not names:
        raise BridgeError("not_found", phrase("clients.unknown", id=wanted))
    lines = [phrase("clients.revoked", name=name, id=key) for key, name in names.items()]
    facts = {"revoked": [grant.id for grant in grants], "browsers": [browser.id for browser in browsers]}
    terminal.report(facts, lines or [phrase("clients.none")])


def _browser_facts(browser: Browser) -> dict[str, str]:
    times = {"created": format_time(browser.created), "last_used": format_time(browser.used)}
    return {"id": browser.id, "browser": browser.name, "address": browser.audience, **times}


def _client_facts(grant: Grant) -> dict[str, str]:
    consent = grant.consent
    return {
        "id": grant.id,
        "name": consent.client_name,
        "client_id": consent.client_id,
        "redirect_host": host_of(consent.redirect_uri),
        "scope": consent.scope.value,
        "team": consent.team,
        "created": format_time(grant.created),
        "last_used": format_time(grant.used),
    }
