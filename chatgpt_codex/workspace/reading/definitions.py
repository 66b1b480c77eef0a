"""Which of a file's symbols a caller means."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.reading.passage import outline_within
from chatgpt_codex.workspace.spelling import quoted
from chatgpt_codex.workspace.symbols import MAX_SOURCE_BYTES, Symbol, language_of

_MOST_DEFINITIONS = 8
_HINT_BYTES = 1500


def select(symbols: Sequence[Symbol], name: str) -> list[Symbol]:
    """Those with just that full name, else those whose name ends with it. `*` stands for any text."""
    exact = [symbol for symbol in symbols if is_full_name(symbol, name)]
    pattern = "*." + re.sub(r"[\[?]", r"[\g<0>]", _dotted(name))
    chosen: list[Symbol] = []
    for symbol in exact or (symbol for symbol in symbols if fnmatch.fnmatchcase("." + symbol.name, pattern)):
        if not chosen or symbol.end > chosen[-1].end:
            chosen.append(symbol)
    return chosen


def is_full_name(symbol: Symbol, name: str) -> bool:
    return symbol.name in (name, _dotted(name))


def longest_word(name: str) -> str:
    """Text that every definition of `name` holds."""
    word = max(_dotted(name).rpartition(".")[2].split("*"), key=len)
    if not word:
        raise BridgeError("invalid_arguments", f"To read {quoted(name)}, pass its file as `path`.")
    return word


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


def require_few(name: str, found: Sequence[tuple[str, Symbol]]) -> None:
    if len(found) <= _MOST_DEFINITIONS:
        return
    places = [symbol._replace(name=f"{symbol.name} in {path}", depth=0) for path, symbol in found]
    listed = "; ".join(outline_within(places, _HINT_BYTES))
    raise BridgeError("ambiguous_symbol", f"{quoted(name)} has many definitions. Read one by its lines: {listed}.")


def _dotted(name: str) -> str:
    return name.strip().removesuffix("()").replace("::", ".")


def _own_name(symbol: Symbol) -> str:
    return symbol.name.rpartition(".")[2]
