"""What a line must hold for a regex to match it. Looking for that first is far quicker than running the regex.

A clue may let through a line that does not match, and never turns away one that does. Under `ignore_case`, an ASCII
letter stands only for ASCII letters.
"""

from __future__ import annotations

import importlib
import itertools
import math
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple, Optional

Choices = tuple[bytes, ...]
"""A line must hold one of these."""

LOWER = bytes(range(256)).lower()

_ASCII = frozenset(range(128)) - {ord("\n")}
_LEADING = frozenset(range(0xC0, 0x100))
"""The first bytes of characters outside ASCII."""
_FOLLOWING = bytes(range(0x80, 0xC0))
_CATEGORIES = {"CATEGORY_DIGIT": r"\d", "CATEGORY_WORD": r"\w", "CATEGORY_SPACE": r"\s"}
_MOST_REPEATS = 64
_MOST_CHOICES = 32
_ENOUGH_TEXT = 4


class Sieve(NamedTuple):
    """A line passes if, once translated by `table` and rid of `dropped`, it holds one of `needles`."""

    needles: Choices
    table: Optional[bytes] = None
    dropped: bytes = b""


class Clues(NamedTuple):
    required: tuple[Choices, ...]
    folded: bool
    """`required` is in lower case, and stands for any case."""
    sieve: Optional[Sieve]


class _Atom(NamedTuple):
    """One character: the bytes that it can begin with, and its text if that is fixed."""

    members: frozenset[int]
    text: bytes = b""


def of_text(spellings: list[str], ignore_case: bool) -> Clues:
    choices = tuple(text.encode().lower() if ignore_case else text.encode() for text in spellings)
    return Clues((choices,), ignore_case, Sieve(choices, LOWER if ignore_case else None))


def of_regex(source: str, flags: int) -> Clues:
    # The parser has no public name. It has kept its shape since before Python 3.9.
    tree = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse").parse(source, flags)
    folded = bool(tree.state.flags & re.IGNORECASE or re.search(r"\(\?[a-zA-Z]*i", source))
    reading = _Reading(tree, folded)
    reading.spell_out(list(_ungrouped(tree)))
    required = reading.required()
    text = max(required, key=_shortest, default=())
    sieve = Sieve(text, LOWER if folded else None) if text else None
    if _shortest(text) < _ENOUGH_TEXT:
        run = max(reading.runs, key=_rarity)
        if _rarity(run) > _shortest(text) * math.log(len(_ASCII)) + 1:
            sieve = _by_shape(run)
    return Clues(tuple(required), folded, sieve)


def _shortest(choices: Choices) -> int:
    return min(map(len, choices), default=0)


def _ungrouped(items: Any) -> Iterator[Any]:
    for item in items:
        yield from _ungrouped(item[1][-1]) if item[0].name == "SUBPATTERN" else (item,)


class _Reading:
    """A parsed regex as runs of characters that must follow one another, and the choices that its branches need."""

    def __init__(self, items: Any, folded: bool) -> None:
        self._folded = folded
        self._branches: list[Choices] = []
        self.runs: list[list[_Atom]] = [[]]
        self._read(items)

    def required(self) -> list[Choices]:
        stretches = (atoms for run in self.runs for fixed, atoms in itertools.groupby(run, _is_fixed) if fixed)
        texts = dict.fromkeys(b"".join(atom.text for atom in atoms) for atoms in stretches)
        return [*((text,) for text in texts), *self._branches]

    def spell_out(self, items: list[Any]) -> None:
        """Join the first branches to what surrounds them: `def (get|set)_` needs `def get_` or `def set_`."""
        for place, (operator, value) in enumerate(items):
            if operator.name == "BRANCH" and len(value[1]) <= _MOST_CHOICES:
                self._branch([[*items[:place], *branch, *items[place + 1 :]] for branch in value[1]])
                return

    def _read(self, items: Any) -> None:
        for operator, value in _ungrouped(items):
            if atom := self._atom(operator.name, value):
                self.runs[-1].append(atom)
            elif operator.name.endswith("_REPEAT") and value[0]:
                self._repeat(*value)
            elif operator.name not in ("AT", "ASSERT", "ASSERT_NOT"):
                self.runs.append([])
                if operator.name == "BRANCH":
                    self._branch(value[1])

    def _repeat(self, least: int, most: int, items: Any) -> None:
        atom = self._atom(items[0][0].name, items[0][1]) if len(items) == 1 else None
        if atom is None:
            self.runs.append([])
            self._read(items)
            self.runs.append([])
            return
        atoms = [atom] * min(least, _MOST_REPEATS)
        self.runs[-1] += atoms
        if most > len(atoms):
            self.runs.append(atoms)

    def _branch(self, branches: Any) -> None:
        best = [max(_Reading(items, self._folded).required(), key=_shortest, default=()) for items in branches]
        if all(best) and sum(map(len, best)) <= _MOST_CHOICES:
            self._branches.append(tuple(dict.fromkeys(itertools.chain(*best))))

    def _atom(self, operator: str, value: Any) -> _Atom | None:
        if operator == "LITERAL":
            members, character = self._members("RANGE", (value, value)), chr(value)
            if value < 128 or (character.isprintable() and not (self._folded and has_case(character))):
                return _Atom(members, character.encode().lower() if self._folded else character.encode())
        elif operator == "IN":
            parts = [self._members(kind.name, member) for kind, member in value]
            return _Atom(frozenset().union(*parts)) if all(parts) else None
        return None

    def _members(self, kind: str, value: Any) -> frozenset[int]:
        """Empty where they are not known. An undecodable byte is a character too, and may begin with anything."""
        if kind == "CATEGORY" and value.name in _CATEGORIES:
            return _LEADING.union(code for code in _ASCII if re.match(_CATEGORIES[value.name], chr(code)))
        if kind not in ("LITERAL", "RANGE"):
            return frozenset()
        low, high = value if kind == "RANGE" else (value, value)
        if low <= 0xDFFF and high >= 0xD800:
            return frozenset()
        narrow = bytes(range(low, min(high + 1, 128)))
        return frozenset(narrow + (narrow.swapcase() if self._folded else b"")) | (_LEADING if high > 127 else set())


def has_case(text: str) -> bool:
    return text.lower() != text.upper()


def _is_fixed(atom: _Atom) -> bool:
    return bool(atom.text)


def _classes(run: list[_Atom]) -> dict[frozenset[int], frozenset[int]]:
    """Each atom's members, widened so that any two classes are the same or share nothing."""
    distinct = {atom.members for atom in run}
    merged: list[frozenset[int]] = []
    for members in distinct:
        touching = [other for other in merged if other & members]
        merged = [*(other for other in merged if other not in touching), members.union(*touching)]
    return {members: next(whole for whole in merged if members <= whole) for members in distinct}


def _rarity(run: list[_Atom]) -> float:
    classes = _classes(run)
    return sum(math.log(len(_ASCII) / max(len(classes[atom.members] & _ASCII), 1)) for atom in run)


def _by_shape(run: list[_Atom]) -> Sieve | None:
    """Turns each class into one byte, so that `\\d{4}-\\d\\d` is found as plainly as `0000-00`."""
    classes = _classes(run)
    table = bytearray(range(256))
    for members in classes.values():
        for member in members - {ord("\n")}:
            table[member] = max(members)
    needle = bytes(max(classes[atom.members]) for atom in run)
    return Sieve((needle,), bytes(table), _FOLLOWING if max(needle) > 127 else b"")
