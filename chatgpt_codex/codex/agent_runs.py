"""The record of each agent's runs in each project. Their evidence is kept as the planner's is."""

from __future__ import annotations

import time
from typing import NamedTuple

from chatgpt_codex.codex.evidence import Evidence
from chatgpt_codex.codex.project import Project
from chatgpt_codex.state.home import State
from chatgpt_codex.state.ids import new_id

KEPT_RUNS = 20
_TABLES = (
    """CREATE TABLE agent_runs (
        id TEXT PRIMARY KEY, root TEXT NOT NULL, agent TEXT NOT NULL, started REAL NOT NULL, thread_id TEXT NOT NULL,
        instructions TEXT NOT NULL)""",
)


class AgentRun(NamedTuple):
    id: str
    started: float
    thread_id: str
    instructions: str
    """What its thread was begun with."""


class AgentRuns:
    def __init__(self, state: State, project: Project, agent: str) -> None:
        self._state = state
        self._key = (str(project.root), agent)
        state.store.require("agent_runs", _TABLES)

    def recent(self) -> list[AgentRun]:
        """Latest first."""
        rows = self._state.store.rows(
            "SELECT id, started, thread_id, instructions FROM agent_runs WHERE root = ? AND agent = ?"
            " ORDER BY rowid DESC",
            self._key,
        )
        return [AgentRun(*row) for row in rows]

    def begin(self, thread_id: str, instructions: str) -> AgentRun:
        for old in self.recent()[KEPT_RUNS - 1 :]:
            Evidence(self._state, old.id).remove()
            self._state.store.execute("DELETE FROM agent_runs WHERE id = ?", (old.id,))
        run = AgentRun(new_id("agent"), time.time(), thread_id, instructions)
        self._state.store.execute("INSERT INTO agent_runs VALUES (?, ?, ?, ?, ?, ?)", (run.id, *self._key, *run[1:]))
        return run
