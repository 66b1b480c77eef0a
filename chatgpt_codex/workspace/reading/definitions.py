"""Which of a file's symbols a caller means."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.reading.passage import outline_within
from chatgpt_codex.workspace.spelling import quoted
from chatgpt_codex.workspace.symbols import MAX_SOURCE_BYTES, Symbol, language_of

MOST_DEFINITIONS = 8
_HINT_BYTES = 1500


def select(symbols: Sequence[Symbol], name: str) -> list[Symbol]:
    """Those with just that full name, else those whose name ends with it. `*` stands for any text."""
    dotted = name.strip().removesuffix("()").replace("::", ".")
    exact = [symbol for symbol in symbols if symbol.name in (name, dotted)]
    pattern = "*." + re.sub(r"[\[?]", r"[\g<0>]", dotted)
    chosen: list[Symbol] = []
    for symbol in exact or (symbol for symbol in symbols if fnmatch.fnmatchcase("." + symbol.name, pattern)):
        if not chosen or symbol.end > chosen[-1].end:
            chosen.append(symbol)
    return chosen


def longest_word(name: str) -> str:
    """Text that every definition of `name` holds."""
    own_name = re.split(r"\.|::", name.strip().removesuffix("()"))[-1]
    return max(own_name.split("*"), key=len)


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


def too_many(name: str, found: Sequence[tuple[str, Symbol]]) -> BridgeError:
    places = [symbol._replace(name=f"{symbol.name} in {path}", depth=0) for path, symbol in found]
    listed = "; ".join(outline_within(places, _HINT_BYTES))
    return BridgeError("ambiguous_symbol", f"{quoted(name)} has many definitions. Read one by its lines: {listed}.")


def _own_name(symbol: Symbol) -> str:
    return symbol.name.rpartition(".")[2]
