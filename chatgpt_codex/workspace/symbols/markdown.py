"""A Markdown file's sections: each `#` heading, up to the next one of its rank or above."""

from __future__ import annotations

import re

from chatgpt_codex.workspace.symbols.symbol import Symbol
from chatgpt_codex.workspace.text import split_lines

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.{0,200})")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


def scan(text: str) -> list[Symbol]:
    lines = split_lines(text)
    sections: list[Symbol] = []
    unfinished: list[int] = []
    fence = ""
    for number, line in enumerate(lines, 1):
        if fence:
            fence = "" if line.lstrip().startswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif heading := _HEADING.match(line):
            while unfinished and len(sections[unfinished[-1]].kind) >= len(heading[1]):
                index = unfinished.pop()
                sections[index] = sections[index]._replace(end=number - 1)
            sections.append(Symbol(heading[2].strip(), heading[1], number, len(lines), len(unfinished)))
            unfinished.append(len(sections) - 1)
    return sections
