"""Finding the definitions that a caller's `symbol` means, and the errors for none and for too many."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.read.passage import outline_within
from chatgpt_codex.workspace.symbols.symbol import MAX_SOURCE_BYTES, TEST_BLOCKS, VARIABLE, Symbol, language_of

_MOST_DEFINITIONS = 8
_MOST_QUALIFIERS = 3
_HINT_BYTES = 1500
_KEYWORD = re.compile(r"^(?:def|class|function) (?=[\w.]+$)")


class Definition(NamedTuple):
    """A symbol, and the file that it is in."""

    path: str
    symbol: Symbol


def select(known: Sequence[Definition], name: str) -> list[Definition]:
    """Those whose name ends with `name`. Failing that, letter case is ignored, and then its leading parts.

    Those may be a module, or a class that only inherits the method.
    """
    parts = [_dotted(name)] if " " in _dotted(name) else _dotted(name).rsplit(".", _MOST_QUALIFIERS)
    for first in range(len(parts)):
        ending = ".".join(parts[first:])
        for fold in (str, str.lower):
            if found := [one for one in known if _ends_with(fold(one.symbol.name), fold(ending))]:
                return _outermost(_likeliest(found, ending, set(".".join(parts[:first]).split("."))))
    return []


def is_named(symbol: Symbol, name: str) -> bool:
    return _ends_with(symbol.name, _dotted(name))


def _ends_with(full_name: str, ending: str) -> bool:
    """`*` stands for any text."""
    full_name = "." + _dotted(full_name)
    if "*" not in ending:
        return full_name.endswith("." + ending)
    return fnmatch.fnmatchcase(full_name, "*." + re.sub(r"[\[?]", r"[\g<0>]", ending))


def _likeliest(found: list[Definition], name: str, modules: set[str]) -> list[Definition]:
    """Code wins over what is only named after it, a file in `modules` over others, and a full name over a method."""

    def rank(one: Definition) -> tuple[bool, bool, int, bool]:
        kind = one.symbol.kind
        in_modules = len(modules.intersection(re.split(r"[/.]", one.path)))
        return kind.startswith("#") or kind in TEST_BLOCKS, kind == VARIABLE, -in_modules, one.symbol.name != name

    best = min(map(rank, found))
    return found if "*" in name else [one for one in found if rank(one) == best]


def _outermost(found: list[Definition]) -> list[Definition]:
    kept = found[:1]
    for one in found[1:]:
        if one.path != kept[-1].path or one.symbol.end > kept[-1].symbol.end:
            kept.append(one)
    return kept


def longest_word(name: str) -> str:
    """Text that every definition of `name` holds."""
    return max(_dotted(name).rpartition(".")[2].split("*"), key=len)


def not_defined(path: str, name: str, symbols: Sequence[Symbol]) -> BridgeError:
    if not symbols:
        known = language_of(path) is not None
        reason = (
            f"has no definitions, or is over {MAX_SOURCE_BYTES >> 20} MB" if known else "is in no outlined language"
        )
        return BridgeError("not_found", f"{quoted(path)} {reason}. Use search_text, or read it by lines.")
    import difflib

    nearest = set(difflib.get_close_matches(name, {_own_name(symbol) for symbol in symbols[:5000]}, n=3))
    near = [symbol._replace(depth=0) for symbol in symbols if _own_name(symbol) in nearest]
    listed = "; ".join(outline_within(near or symbols, _HINT_BYTES))
    return BridgeError(
        "not_found", f"{quoted(path)} defines no {quoted(name)}. {'Nearest' if near else 'It has'}: {listed}."
    )


def require_few(name: str, found: Sequence[Definition]) -> None:
    if len(found) <= _MOST_DEFINITIONS:
        return
    named = [one.symbol._replace(name=f"{one.symbol.name} in {one.path}", depth=0) for one in found]
    listed = "; ".join(outline_within(named, _HINT_BYTES))
    raise BridgeError(
        "ambiguous_symbol", f"{quoted(name)} could mean many definitions. Read one by its lines: {listed}."
    )


def _dotted(name: str) -> str:
    return _KEYWORD.sub("", name.strip().removesuffix("()")).replace("::", ".").replace("/", ".")


def _own_name(symbol: Symbol) -> str:
    return symbol.name.rpartition(".")[2]
