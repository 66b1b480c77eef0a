"""What a turn yields, in the one shape in which it is stored and reported."""

from __future__ import annotations

from typing import Optional, TypedDict


class Finding(TypedDict):
    file: str
    """Relative to the reviewed folder, if it lies inside."""
    line: int
    end_line: int
    priority: Optional[int]
    """From 0, the most serious, to 3."""
    title: str
    body: str


class Usage(TypedDict):
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int


def total(*parts: Usage) -> Usage:
    return Usage(
        input_tokens=sum(part["input_tokens"] for part in parts),
        cached_input_tokens=sum(part["cached_input_tokens"] for part in parts),
        output_tokens=sum(part["output_tokens"] for part in parts),
    )
