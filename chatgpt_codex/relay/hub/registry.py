"""What a relay stores: its machines, their invitations, and its callers' bearer tokens."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Sequence
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.oauth.grants import digest, new_secret
from chatgpt_codex.relay.protocol import HANDLE_LENGTH, Announcement, JoinReply, machine_handle
from chatgpt_codex.server.messages import Request
from chatgpt_codex.state.config import Config, is_base_url
from chatgpt_codex.state.database import Database
from chatgpt_codex.state.permissions import Effect
from chatgpt_codex.state.workspaces import check_name
from chatgpt_codex.tools.call import Caller

JOIN_MINUTES = 15
_MACHINE_TABLES = (
    """CREATE TABLE relay_invitations (
        team TEXT NOT NULL, name TEXT NOT NULL, code TEXT NOT NULL UNIQUE, expires REAL NOT NULL,
        PRIMARY KEY (team, name))""",
    """CREATE TABLE relay_machines (
        team TEXT NOT NULL, name TEXT NOT NULL, token TEXT NOT NULL UNIQUE, key TEXT NOT NULL UNIQUE,
        address TEXT NOT NULL, workspaces TEXT NOT NULL, PRIMARY KEY (team, name))""",
)
_TOKEN_TABLES = (
    """CREATE TABLE relay_tokens (
        id INTEGER PRIMARY KEY AUTOINCREMENT, team TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL UNIQUE,
        scope TEXT NOT NULL, instances TEXT NOT NULL, created REAL NOT NULL, UNIQUE (team, name))""",
)


class Machine(NamedTuple):
    """A machine that has joined, as it last announced itself."""

    team: str
    name: str
    key: str
    address: str
    workspaces: tuple[str, ...]
    handle: str


class Machines:
    """The stored machines. Each is known by its team and name, and can change only its own entry."""

    def __init__(self, store: Database) -> None:
        self._store = store
        store.require("relay_machines", _MACHINE_TABLES)

    def invite(self, team: str, name: str) -> str:
        """A one-time code. Whoever joins with it takes the place of any machine of that name."""
        code = new_secret("cgj_")
        self._store.execute(
            "REPLACE INTO relay_invitations VALUES (?, ?, ?, ?)",
            (team, check_name(name), digest(code), time.time() + JOIN_MINUTES * 60),
        )
        return code

    def join(self, code: str) -> JoinReply:
        with self._store.transaction(durable=True) as database:
            database.execute("DELETE FROM relay_invitations WHERE expires <= ?", (time.time(),))
            row = database.execute("SELECT * FROM relay_invitations WHERE code = ?", (digest(code),)).fetchone()
            if row is None:
                raise BridgeError("unauthorized", phrase("connector.join_refused"))
            reply = JoinReply(machine=row["name"], team=row["team"], token=new_secret("cgm_"), key=new_secret("cgk_"))
            database.execute("DELETE FROM relay_invitations WHERE code = ?", (row["code"],))
            database.execute(
                "REPLACE INTO relay_machines VALUES (?, ?, ?, ?, '', '')",
                (row["team"], row["name"], digest(reply["token"]), reply["key"]),
            )
        return reply

    def identify(self, token: str) -> Machine:
        found = self._select("token = ?", digest(token))
        if not found:
            raise BridgeError("unauthorized", phrase("connector.revoked"))
        return found[0]

    def update(self, machine: Machine, announcement: Announcement) -> None:
        address = announcement["address"]
        workspaces = tuple(sorted(set(map(check_name, announcement["workspaces"]))))
        if address and not is_base_url(address):
            raise BridgeError("invalid_url", phrase("state.invalid_url", url=address))
        if (address, workspaces) != (machine.address, machine.workspaces):
            self._store.execute(
                "UPDATE relay_machines SET address = ?, workspaces = ? WHERE key = ?",
                (address, " ".join(workspaces), machine.key),
            )

    def remove(self, machine: Machine) -> None:
        self._store.execute("DELETE FROM relay_machines WHERE key = ?", (machine.key,))

    def revoke(self, team: str, name: str) -> bool:
        """Remove a machine and any invitation to it, and say whether there was either."""
        with self._store.transaction(durable=True) as database:
            removed = [
                database.execute(f"DELETE FROM {table} WHERE team = ? AND name = ?", (team, name)).rowcount
                for table in ("relay_invitations", "relay_machines")
            ]
        return any(removed)

    def named(self, team: str, name: str) -> list[Machine]:
        return self._select("team = ? AND name = ?", team, name)

    def of_handle(self, handle: str) -> list[Machine]:
        return self._select(f"substr(token, 1, {HANDLE_LENGTH}) = ?", handle)

    def of_team(self, team: str) -> list[Machine]:
        return self._select("team = ?", team)

    def all(self) -> list[Machine]:
        return self._select("1")

    def _select(self, condition: str, *values: str) -> list[Machine]:
        rows = self._store.rows(f"SELECT * FROM relay_machines WHERE {condition} ORDER BY team, name", values)
        return [
            Machine(
                r["team"], r["name"], r["key"], r["address"], tuple(r["workspaces"].split()), machine_handle(r["token"])
            )
            for r in rows
        ]


class RelayToken(NamedTuple):
    """A bearer token, without its secret."""

    caller: Caller
    """Its `workspaces` are instances, or machines with all that they share."""
    created: float


class RelayTokens:
    """The stored tokens. Each belongs to a team and is limited by effect, and by instance if so chosen."""

    def __init__(self, store: Database) -> None:
        self._store = store
        store.require("relay_tokens", _TOKEN_TABLES)

    def create(self, team: str, name: str, scope: Effect, instances: Sequence[str]) -> str:
        """A new token. Without `instances` it reaches all of its team's."""
        for instance in instances:
            for part in instance.split("/", 1):
                check_name(part)
        token = new_secret("cgt_")
        values = (team, check_name(name), digest(token), scope.value, " ".join(instances), time.time())
        if not self._store.execute("INSERT OR IGNORE INTO relay_tokens VALUES (NULL, ?, ?, ?, ?, ?, ?)", values):
            raise BridgeError("already_exists", phrase("relay.token_exists", name=name))
        return token

    def all(self) -> list[RelayToken]:
        rows = self._store.rows("SELECT * FROM relay_tokens ORDER BY team, name")
        return [RelayToken(_caller(row), row["created"]) for row in rows]

    def revoke(self, team: str, name: str) -> bool:
        with self._store.transaction(durable=True) as database:
            return database.execute("DELETE FROM relay_tokens WHERE team = ? AND name = ?", (team, name)).rowcount > 0

    def credential(self, request: Request, config: Config) -> Caller | None:
        row = self._store.row("SELECT * FROM relay_tokens WHERE digest = ?", (digest(request.bearer),))
        return None if row is None else _caller(row)


def _caller(row: sqlite3.Row) -> Caller:
    instances = frozenset(row["instances"].split()) or None
    return Caller(f"token:{row['id']}", row["name"], Effect(row["scope"]), instances, team=row["team"])
