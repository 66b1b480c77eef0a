"""A named range of lines."""

from typing import NamedTuple

VARIABLE = "variable"
"""The kind of a name that a Python module assigns."""
TEST_BLOCKS = ("describe", "suite", "it", "test")
"""The kinds of JavaScript's test blocks, which are named by their titles."""


class Symbol(NamedTuple):
    name: str
    kind: str
    """The language's own word for it, such as `def`, `class` or `impl`."""
    start: int
    """Counted from 1, and taking in its decorators."""
    end: int
    depth: int = 0
    """How many symbols it lies within."""
