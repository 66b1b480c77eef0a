"""Ids through a relay: `machine/workspace/id`, so that each finds its machine with nothing remembered.

The relay itself writes the first two parts, into a result that it rebuilds from the tool's declaration. So a machine
cannot hand out an id that leads to another, or anything that the tool does not declare.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.tools.schema import Schema

_ID_SUFFIXES = ("job_id", "run_id", "step_id", "gate_id", "artifact_id", "checkpoint", "since")
_INSTANCE_FIELDS = ("workspace", "instance_id")
_TYPES = {
    str: {"string"},
    int: {"integer", "number"},
    float: {"number"},
    bool: {"boolean"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
}


def unqualify(tool: str, arguments: Mapping[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The instance that a call names, if any, and its arguments as that instance's machine knows them."""
    named, local = set(), dict(arguments)
    for key, value in arguments.items():
        if key in _INSTANCE_FIELDS or (tool, key) == ("switch_workspace", "name"):
            named.add(value)
            local[key] = value.partition("/")[2]
        elif key.endswith(_ID_SUFFIXES) and value.count("/") >= 2:
            machine, workspace, local[key] = value.split("/", 2)
            named.add(f"{machine}/{workspace}")
    if len(named) > 1:
        raise BridgeError(
            "invalid_arguments", "The arguments name different instances. An id is enough: leave `workspace` out."
        )
    return next(iter(named), None), local


def qualify(value: Any, schema: Schema, instance: str, key: str = "result") -> Any:
    """A machine's result as the relay's callers know it; a `ValueError` if it is not what `schema` declares."""
    expected = schema["type"]
    if _TYPES[type(value)].isdisjoint([expected] if isinstance(expected, str) else expected):
        raise ValueError(f"`{key}` is not of type {expected}")
    if isinstance(value, list):
        return [qualify(item, schema["items"], instance, key) for item in value]
    if isinstance(value, dict):
        fields = schema["properties"]
        if not all(name in value for name in schema.get("required", ())):
            raise ValueError(f"`{key}` lacks a field")
        return {name: qualify(item, fields[name], instance, name) for name, item in value.items() if name in fields}
    if key in _INSTANCE_FIELDS:
        return instance
    return f"{instance}/{value}" if value and key.endswith(_ID_SUFFIXES) else value
