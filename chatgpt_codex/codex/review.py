"""What the native review looks at, and its findings by file, line and priority."""

from __future__ import annotations

import json
import re
import textwrap
from pathlib import Path
from typing import NamedTuple

_TARGET_FIELDS = {"baseBranch": "branch", "commit": "sha", "custom": "instructions"}
_HEADING = re.compile(r"^(?:Full review comments|Review comment):$", re.MULTILINE)
_FINDING = re.compile(r"^- (.*) — (.+):(\d+)-(\d+)$", re.MULTILINE)
_TAG = re.compile(r"\s*\[P(\d)\]\s*")


class Target(NamedTuple):
    kind: str = "uncommittedChanges"
    """Or `baseBranch`, `commit` or `custom`."""
    value: str = ""
    """The branch, the commit or the instructions."""

    def params(self) -> dict[str, str]:
        field = _TARGET_FIELDS.get(self.kind)
        return {"type": self.kind, field: self.value} if field else {"type": self.kind}


class Finding(NamedTuple):
    path: str
    """Relative to the reviewed folder, if it lies inside."""
    line: int
    end_line: int
    priority: int | None
    """From 0, the most serious, to 3."""
    title: str
    body: str

    @property
    def serious(self) -> bool:
        """One without a priority may be."""
        return self.priority in (None, 0, 1)


def parse_review(prose: str, draft: str, root: Path) -> tuple[str, list[Finding]]:
    """The summary and the findings, most serious first.

    Codex renders the model's JSON as `prose`. The JSON itself, `draft`, is seen only if the model did not stream it,
    and then supplies the priorities that the titles lack.
    """
    summary, *lists = _HEADING.split(prose, maxsplit=1)
    parts = _FINDING.split("".join(lists))[1:]
    priorities = _priorities(draft)
    findings = []
    for title, path, start, end, body in zip(*[iter(parts)] * 5):
        tag = _TAG.match(title)
        priority, bare = (int(tag[1]), title[tag.end() :]) if tag else (priorities.get(title), title)
        body = textwrap.dedent(body).strip()
        findings.append(Finding(_relative(Path(path), root), int(start), int(end), priority, bare, body))
    return summary.strip(), sorted(findings, key=lambda found: (found.priority or 0, found.path, found.line))


def _priorities(draft: str) -> dict[str, int]:
    try:
        return {found["title"]: found.get("priority") for found in json.loads(draft)["findings"]}
    except (ValueError, LookupError, TypeError):
        return {}


def _relative(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
