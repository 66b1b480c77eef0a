"""The `relay` commands: run the relay, and say which machines and callers belong to it."""

from __future__ import annotations

from functools import partial

from chatgpt_codex.cli.access import showing_codes
from chatgpt_codex.cli.parser import Command, port
from chatgpt_codex.cli.serving import foreground, wait_for_stop
from chatgpt_codex.cli.terminal import Terminal
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.relay.hub.app import MAX_CONNECTIONS, relay_application
from chatgpt_codex.relay.hub.connections import ConnectionPool
from chatgpt_codex.relay.hub.registry import JOIN_MINUTES, Machines, RelayTokens
from chatgpt_codex.relay.protocol import team_name
from chatgpt_codex.server.listener import Listener
from chatgpt_codex.state import channel
from chatgpt_codex.state.config import format_time
from chatgpt_codex.state.permissions import Effect

_MACHINE_COLUMNS = ("name", "team", "state", "address", "workspaces")
_TOKEN_COLUMNS = ("name", "team", "scope", "instances", "created")


def register(root: Command) -> None:
    relay = root.command("relay", "relay.help")
    serve = relay.command("serve", "relay.serve", _serve)
    serve.option("--port", help="serve.port", type=port, metavar="N")
    serve.option("--public-base-url", help="relay.public_url", metavar="URL")
    _named(relay.command("enroll", "relay.enroll", _enroll, json=True), "relay.machine_name")
    _named(relay.command("revoke", "relay.revoke", partial(_revoke, Machines), json=True), "relay.machine_name")
    relay.command("status", "relay.status", _status, json=True)
    token = relay.command("token", "relay.token")
    create = _named(token.command("create", "relay.token_create", _create_token, json=True), "relay.token_name")
    create.option("--scope", help="relay.scope", choices=[effect.value for effect in Effect], default="execute")
    create.option("--instance", help="relay.instance", metavar="INSTANCE", action="append", default=[])
    token.command("list", "relay.token_list", _list_tokens, json=True)
    _named(token.command("revoke", "relay.token_revoke", partial(_revoke, RelayTokens), json=True), "relay.token_name")


def _named(command: Command, help: str) -> Command:
    """Add the name and the team of a machine or a token."""
    command.option("name", help=help, metavar="NAME")
    command.option("--team", help="relay.team", type=team_name, metavar="TEAM", default="")
    return command


def _serve(terminal: Terminal) -> None:
    state, args = terminal.state, terminal.args
    with state.serving() as alone:
        if not alone:
            raise BridgeError("already_running", phrase("relay.folder_in_use", folder=state.home))
        config, handle = state.config.read(), relay_application(state).handle
        wanted_port = config.port if args.port is None else args.port
        with Listener(config.host, wanted_port, handle, MAX_CONNECTIONS) as listener:
            if args.public_base_url is not None:
                channel.set_public_url(state, args.public_base_url)
            channel.ensure_token(state)
            channel.set_port(state, listener.port)
            with foreground(terminal) as feed, listener.running():
                config = state.config.read()
                terminal.say("relay.listening", url=config.local_url, mcp=config.base_url + "/mcp")
                with showing_codes(state, feed.add):
                    wait_for_stop()


def _enroll(terminal: Terminal) -> None:
    machines, config, args = Machines(terminal.state.store), terminal.state.config.read(), terminal.args
    join = f"{machines.invite(args.team, args.name)}@{config.base_url}"
    terminal.report({"join": join, "expires_in": JOIN_MINUTES * 60}, [join])
    terminal.warn(phrase("relay.enrolled", name=args.name, minutes=JOIN_MINUTES))
    if machines.named(args.team, args.name):
        terminal.warn(phrase("relay.replaces", name=args.name))
    if not config.public_base_url:
        terminal.warn(phrase("relay.no_public_url"))


def _revoke(registry: type[Machines | RelayTokens], terminal: Terminal) -> None:
    name = terminal.args.name
    if not registry(terminal.state.store).revoke(terminal.args.team, name):
        raise BridgeError("not_found", phrase("relay.unknown", name=name))
    terminal.report({"revoked": name}, [phrase("relay.revoked", name=name)])


def _status(terminal: Terminal) -> None:
    config, serving = terminal.state.config.read(), terminal.state.is_serving()
    machines = Machines(terminal.state.store).all()
    online, facts, rows = ConnectionPool().online(machines), [], []
    for machine in machines:
        entry = {"name": machine.name, "team": machine.team, "address": machine.address}
        state = phrase("relay.online" if machine in online else "relay.offline")
        facts.append({**entry, "online": machine in online, "workspaces": machine.workspaces})
        rows.append({**entry, "state": state, "workspaces": " ".join(machine.workspaces)})
    lines: list[str] = [phrase("relay.running" if serving else "relay.stopped", url=config.base_url)]
    lines += terminal.listing("relay.column_", _MACHINE_COLUMNS, rows) if rows else [phrase("relay.no_machines")]
    terminal.report({"url": config.base_url, "access": config.access, "serving": serving, "machines": facts}, lines)


def _create_token(terminal: Terminal) -> None:
    args = terminal.args
    token = RelayTokens(terminal.state.store).create(args.team, args.name, Effect(args.scope), args.instance)
    terminal.report({"token": token}, [token])


def _list_tokens(terminal: Terminal) -> None:
    facts, rows = [], []
    for caller, created in RelayTokens(terminal.state.store).all():
        entry = {"name": caller.name, "team": caller.team, "scope": caller.scope.value, "created": format_time(created)}
        instances = sorted(caller.workspaces or ())
        facts.append({**entry, "instances": instances})
        rows.append({**entry, "instances": " ".join(instances) or "*"})
    lines = terminal.listing("relay.column_", _TOKEN_COLUMNS, rows) if rows else [phrase("relay.no_tokens")]
    terminal.report({"tokens": facts}, lines)
