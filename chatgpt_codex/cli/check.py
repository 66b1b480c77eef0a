"""`status`, `doctor`, `api-smoke` and `openapi`."""

from __future__ import annotations

from collections.abc import Sequence

from chatgpt_codex.checks.finding import Finding
from chatgpt_codex.cli.parser import Command
from chatgpt_codex.cli.session import Session
from chatgpt_codex.i18n import phrase


def register(root: Command) -> None:
    pass


def report_findings(session: Session, findings: Sequence[Finding]) -> int:
    """Show what a check found, and return the exit code."""
    passed = all(finding.state != "failed" for finding in findings)
    rows = [(phrase(f"check.{finding.state}"), finding.name, finding.detail) for finding in findings]
    session.report({"ok": passed, "checks": [finding._asdict() for finding in findings]}, session.table(rows))
    return 0 if passed else 1
