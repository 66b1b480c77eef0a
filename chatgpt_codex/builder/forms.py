"""ChatGPT's forms: the values that go into them and the steps that enter them, whose labels are in `forms.json`.

What was configured is kept in `builder.json`, and what `sniff` saw in `builder-routes.json`. Neither holds a secret.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.server.openapi import openapi_document
from chatgpt_codex.state.home import State
from chatgpt_codex.state.json_file import JsonFile
from chatgpt_codex.tools.bridge import Bridge
from chatgpt_codex.tools.catalog import INSTRUCTIONS

TARGETS = ("plugin", "gpt")
_DESCRIPTION = "Reads, edits and runs the project on my computer."
# Only what reads as a word is kept; ids, keys and addresses do not.
_WORD = re.compile(r"(?:v\d|[a-z]{0,15}(?:[A-Z][a-z]{2,14}){0,2}(?:[_.-][a-z]{1,15}){0,4})")


class FormAction(NamedTuple):
    """One step of filling in a form."""

    action: str
    """`click`, `fill`, `type`, `choose`, `consent` (the human ticks it) or `see` (it shows that the form was saved)."""
    roles: list[str]
    labels: list[str]
    options: list[str]
    value: str
    """The name of the value that is entered."""
    text: str


class Form(NamedTuple):
    """A page, and the steps to take on it."""

    url: str
    steps: list[FormAction]


def plugin_payload(name: str, url: str, tunnel_id: str) -> dict[str, str]:
    about = {"name": name, "description": _DESCRIPTION}
    if tunnel_id:
        return {**about, "tunnel_id": tunnel_id, "authentication": "No authentication"}
    return {**about, "mcp_url": url + "/mcp", "authentication": "OAuth"}


def gpt_payload(state: State, name: str, url: str) -> dict[str, str]:
    """Without the token."""
    with contextlib.closing(Bridge(state)) as bridge:
        schema = json.dumps(openapi_document(bridge.tools(), url))
    return {
        "name": name,
        "description": _DESCRIPTION,
        "instructions": INSTRUCTIONS,
        "schema_url": url + "/openapi.json",
        "schema": schema,
        "privacy_url": url + "/privacy",
        "authentication": "API Key, Bearer",
    }


def form(name: str, values: Mapping[str, str]) -> Form:
    """The steps of a form that apply to `values`."""
    data = json.loads(Path(__file__).with_name("forms.json").read_bytes())
    steps = [
        FormAction(
            action=step["action"],
            roles=step["roles"],
            labels=[label.format_map(values) for label in step["labels"]],
            options=step.get("options", []),
            value=step.get("value", ""),
            text=values.get(step.get("value", ""), ""),
        )
        for step in data["forms"][name]["steps"]
        if all(step[key] in values for key in ("value", "needs") if key in step)
    ]
    return Form(data["site"] + data["forms"][name]["path"], steps)


class BuilderSettings(NamedTuple):
    """The contents of `builder.json`."""

    name: str = "chatgpt-codex"
    gpt_url: str = ""
    """Where the saved GPT chats."""
    browser: str = ""
    """The browser that the owner named, which the profile belongs to."""


class SeenRoute(NamedTuple):
    """An HTTP route that ChatGPT's page called."""

    method: str
    path: str
    status: int
    query: Sequence[str]
    """The names in the query."""
    fields: Sequence[str]
    """The names at the top of a JSON body."""


def configured(state: State) -> JsonFile[BuilderSettings]:
    return JsonFile(state.home / "builder.json", lambda fields: fields.record(BuilderSettings()))


def redacted(route: SeenRoute) -> SeenRoute:
    def word(text: str) -> str:
        return text if _WORD.fullmatch(text) else "REDACTED"

    query, fields = (tuple(sorted(set(map(word, names)))) for names in (route.query, route.fields))
    return route._replace(path="/".join(map(word, route.path.split("/"))), query=query, fields=fields)


def routes_path(state: State) -> Path:
    return state.home / "builder-routes.json"


def save_routes(state: State, routes: Iterable[SeenRoute]) -> None:
    JsonFile(routes_path(state), lambda _: None).update(routes=[route._asdict() for route in routes])
