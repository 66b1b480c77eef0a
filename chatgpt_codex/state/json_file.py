"""Versioned JSON files in the state folder. Every `read` sees what is on disk at that moment."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.files import locked, private_folder, retry_on_sharing_violation, write_private

T = TypeVar("T")
Record = TypeVar("Record", bound=NamedTuple)

_VERSION = 1
_EXPECTED = {str: "state.expect_text", int: "state.expect_number", bool: "state.expect_flag"}
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_READ_BYTES = 16 << 10


class FieldError(ValueError):
    """A field of the wrong type or form."""

    def __init__(self, key: str, expected: str) -> None:
        super().__init__(key)
        self.key = key
        self.expected = expected


class JsonObject:
    """Typed access to a JSON object that a person may have edited. A missing or null field takes its default."""

    def __init__(self, raw: dict[str, Any]) -> None:
        self.raw = raw

    def text(self, key: str, default: str = "") -> str:
        return self._get(key, default)

    def number(self, key: str, default: int) -> int:
        return self._get(key, default)

    def flag(self, key: str, default: bool = False) -> bool:
        return self._get(key, default)

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self._list(key, str, "state.expect_texts"))

    def section(self, key: str) -> JsonObject:
        return JsonObject(self._get(key, {}, "state.expect_object"))

    def sections(self, key: str) -> list[JsonObject]:
        return list(map(JsonObject, self._list(key, dict, "state.expect_objects")))

    def record(self, defaults: Record, **given: Any) -> Record:
        """`defaults` with each field read from the key of its name, but for those that are `given`."""
        read = {key: self._get(key, default) for key, default in defaults._asdict().items() if key not in given}
        return defaults._replace(**read, **given)

    def _list(self, key: str, kind: type[T], expected: str) -> list[T]:
        values: list[T] = self._get(key, [], expected)
        if not all(isinstance(value, kind) for value in values):
            raise FieldError(key, phrase(expected))
        return values

    def _get(self, key: str, default: T, expected: str = "") -> T:
        value: T | None = self.raw.get(key)
        if value is None:
            return default
        if type(value) is not type(default):
            raise FieldError(key, phrase(expected or _EXPECTED[type(default)]))
        return value


class JsonFile(Generic[T]):
    """A JSON file and its parser. A missing file reads as `{}`, and keys that `parse` ignores survive every edit."""

    def __init__(self, path: Path, parse: Callable[[JsonObject], T]) -> None:
        self.path = path
        self._parse = parse
        self._last: tuple[bytes, T] | None = None

    def read(self) -> T:
        data, last = self._bytes(), self._last
        if last is None or last[0] != data:
            last = self._last = data, self._decode(data)[1]
        return last[1]

    @contextlib.contextmanager
    def edit(self) -> Iterator[dict[str, Any]]:
        """Change the JSON object under the cross-process lock. A broken file is never replaced or written."""
        private_folder(self.path.parent)
        with locked(self.path.with_name(self.path.name + ".lock")):
            before = self._bytes()
            raw = {"version": _VERSION, **self._decode(before)[0]}
            yield raw
            after = json.dumps(raw, indent=2).encode() + b"\n"
            if after != before:
                self._decode(after)
                write_private(self.path.resolve(), after)

    def update(self, **values: object) -> None:
        """Set top-level keys."""
        with self.edit() as raw:
            raw.update(values)

    def _bytes(self) -> bytes:
        try:
            return retry_on_sharing_violation(self._read_file)
        except FileNotFoundError:
            return b"{}"
        except OSError as error:
            message = phrase("state.unreadable", file=self.path.name, reason=error.strerror)
            raise BridgeError("config_invalid", message) from error

    def _read_file(self) -> bytes:
        # A file object would double the cost of what every request does.
        descriptor = os.open(self.path, _READ_FLAGS)
        try:
            parts = [os.read(descriptor, _READ_BYTES)]
            while len(parts[-1]) == _READ_BYTES:
                parts.append(os.read(descriptor, _READ_BYTES))
            return b"".join(parts)
        finally:
            os.close(descriptor)

    def _decode(self, data: bytes) -> tuple[dict[str, Any], T]:
        try:
            raw = json.loads(data)
            if not isinstance(raw, dict):
                raise self._broken(1, phrase("state.not_object"))
            fields = JsonObject(raw)
            if fields.number("version", _VERSION) > _VERSION:
                raise BridgeError("config_invalid", phrase("state.too_new", file=self.path.name))
            return raw, self._parse(fields)
        except json.JSONDecodeError as error:
            raise self._broken(error.lineno, error.msg) from error
        except UnicodeDecodeError as error:
            raise self._broken(data.count(b"\n", 0, error.start) + 1, phrase("state.not_utf8")) from error
        except FieldError as error:
            line = data.count(b"\n", 0, max(data.find(json.dumps(error.key).encode()), 0)) + 1
            raise self._broken(line, phrase("state.wrong_field", key=error.key, expected=error.expected)) from error

    def _broken(self, line: int, reason: str) -> BridgeError:
        return BridgeError("config_invalid", phrase("state.broken", file=self.path.name, line=line, reason=reason))
