"""A named range of lines."""

from typing import NamedTuple


class Symbol(NamedTuple):
    name: str
    kind: str
    """The language's own word for it, such as `def`, `class` or `impl`."""
    start: int
    """Counted from 1, and taking in its decorators."""
    end: int
    depth: int = 0
    """How many symbols it lies within."""
