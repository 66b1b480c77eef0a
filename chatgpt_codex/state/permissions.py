"""`permissions.json`: what the owner allows. A workspace's own switch overrides the shared one; lists add up."""

from __future__ import annotations

import enum
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from chatgpt_codex.state.config import format_time, parse_time
from chatgpt_codex.state.json_file import JsonFile, JsonObject


class Allowed(NamedTuple):
    """The switches and lists that hold for one workspace, or for all."""

    write: bool = True
    execute: bool = True
    packages: bool = False
    """Commands reaching the registries that the owner's package managers use."""
    network: bool = False
    unconfined: bool = False
    tool_settings: bool = False
    """Writing settings that make another local tool run code, such as `.vscode/tasks.json`."""
    browser: bool = False
    install: bool = False
    hosts: tuple[str, ...] = ()
    """What commands may reach without `network`; see `state.hosts`."""
    secrets: tuple[str, ...] = ()
    """Patterns of secret files that are opened."""
    hidden: tuple[str, ...] = ()
    """Patterns of further files to treat as secret."""
    folders: tuple[str, ...] = ()
    """Absolute folders that commands may read."""
    writable_folders: tuple[str, ...] = ()
    accepted: tuple[str, ...] = ()
    """Names of the sandbox gaps that the owner consented to."""


SWITCHES = tuple(name for name, default in Allowed._field_defaults.items() if isinstance(default, bool))
LISTS = tuple(name for name in Allowed._fields if name not in SWITCHES)


class TimedGrant(NamedTuple):
    """A switch, or an entry of a list, that holds in one workspace for a while."""

    workspace: str
    name: str
    entry: str
    expires_at: float


class Permissions(NamedTuple):
    """The contents of `permissions.json`."""

    shared: Allowed
    workspaces: Mapping[str, Allowed]
    read_only: bool
    """Set by `serve --read-only`; it overrides every `write` switch."""
    timed: tuple[TimedGrant, ...]
    chosen: frozenset[str]
    """The switches that the owner has set for all workspaces, either way."""

    def timed_in(self, workspace: str) -> list[TimedGrant]:
        return [grant for grant in self.timed if grant.workspace == workspace and grant.expires_at > time.time()]

    def of(self, workspace: str) -> Allowed:
        """What holds at this moment, so ask again for each use."""
        allowed = self.workspaces.get(workspace, self.shared)
        for grant in self.timed_in(workspace):
            value: Any = grant.name in SWITCHES or (*getattr(allowed, grant.name), grant.entry)
            allowed = allowed._replace(**{grant.name: value})
        return allowed._replace(write=False) if self.read_only else allowed


def parse_permissions(fields: JsonObject) -> Permissions:
    shared = _layer(Allowed(), fields.section("all"))
    own = fields.section("workspaces")
    layers = {name: _layer(shared, own.section(name)) for name in own.raw}
    timed = tuple(grant for grant in map(_timed_grant, fields.sections("timed")) if grant.name in Allowed._fields)
    return Permissions(shared, layers, fields.flag("read_only"), timed, frozenset(fields.section("all").raw))


def _timed_grant(fields: JsonObject) -> TimedGrant:
    expires_at = parse_time(fields, "expires_at") or 0
    return TimedGrant(fields.text("workspace"), fields.text("name"), fields.text("entry"), expires_at)


def _layer(base: Allowed, fields: JsonObject) -> Allowed:
    return fields.record(base, **{name: getattr(base, name) + fields.texts(name) for name in LISTS})


def authorize(
    file: JsonFile[Permissions],
    workspace: str | None,
    switches: Mapping[str, bool] | None = None,
    additions: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Set switches and extend lists for one workspace, or for all. A switch set for all drops its overrides."""
    with file.edit() as raw:
        _end_timed(raw, workspace, lambda grant: grant.name in (switches or {}))
        own = raw["workspaces"] = raw.get("workspaces") or {}
        if raw.get("read_only") and (switches or {}).get("write"):
            # The other workspaces stay as read-only as `serve` made them.
            raw["read_only"] = False
            for layer in filter(None, own.values()):
                layer.pop("write", None)
            raw["all"] = {**(raw.get("all") or {}), "write": False}
        parent, key = (raw, "all") if workspace is None else (own, workspace)
        entry = parent[key] = parent.get(key) or {}
        for name, value in (switches or {}).items():
            entry[name] = value
            if workspace is None:
                for overrides in filter(None, own.values()):
                    overrides.pop(name, None)
        for name, values in (additions or {}).items():
            entry[name] = list(dict.fromkeys([*(entry.get(name) or ()), *values]))


def authorize_for(file: JsonFile[Permissions], seconds: float, workspace: str, name: str, entry: str = "") -> None:
    """Turn the switch `name` on, or add `entry` to that list, for a while."""
    grant = {"workspace": workspace, "name": name, "entry": entry}
    with file.edit() as raw:
        _end_timed(raw, workspace, lambda old: (old.name, old.entry) == (name, entry))
        raw.setdefault("timed", []).append({**grant, "expires_at": format_time(math.ceil(time.time() + seconds))})


def remove(file: JsonFile[Permissions], workspace: str | None, entries: Collection[str]) -> None:
    """Take entries off the lists of one workspace, or off every list."""
    with file.edit() as raw:
        _end_timed(raw, workspace, lambda grant: grant.name in LISTS and grant.entry in entries)
        own = raw.get("workspaces") or {}
        for layer in filter(None, [raw.get("all"), *own.values()] if workspace is None else [own.get(workspace)]):
            layer.update({name: [e for e in layer[name] if e not in entries] for name in LISTS if layer.get(name)})


def _end_timed(raw: dict[str, Any], workspace: str | None, chosen: Callable[[TimedGrant], bool]) -> None:
    """Drop the chosen grants of one workspace or of all, and any that has expired."""
    for fields in raw.pop("timed", None) or ():
        grant = _timed_grant(JsonObject(fields))
        if grant.expires_at > time.time() and not (workspace in (None, grant.workspace) and chosen(grant)):
            raw.setdefault("timed", []).append(fields)


def reset(file: JsonFile[Permissions], workspace: str | None) -> None:
    """Forget what was set for one workspace, or everything."""
    with file.edit() as raw:
        _end_timed(raw, workspace, lambda _: True)
        if workspace is None:
            raw.update({"all": {}, "workspaces": {}})
        else:
            (raw.get("workspaces") or {}).pop(workspace, None)


def set_read_only(file: JsonFile[Permissions], read_only: bool) -> None:
    if file.read().read_only != read_only:
        file.update(read_only=read_only)


class Effect(enum.Enum):
    """What a tool can do. The values are also the OAuth scopes, and each implies those before it."""

    READ = "read"
    WRITE = "write"
    EXECUTE = "execute"

    def covers(self, other: Effect) -> bool:
        return _RANKS[self] >= _RANKS[other]


_RANKS = {effect: rank for rank, effect in enumerate(Effect)}
