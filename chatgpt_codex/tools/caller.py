"""Who is calling, and what their credential reaches."""

from __future__ import annotations

from typing import NamedTuple

from chatgpt_codex.state.effects import Effect

_MAX_CHAT_ID = 200


class Caller(NamedTuple):
    credential: str
    """A stable id of the credential, never the secret itself."""
    name: str
    """What the owner sees in the log."""
    scope: Effect = Effect.EXECUTE
    workspaces: frozenset[str] | None = None
    """The workspaces that the credential reaches; `None` means all."""
    chat: str = ""
    team: str = ""
    """On a relay, whose machines the credential reaches."""

    @property
    def id(self) -> str:
        """The chat where one is known, else the credential."""
        return f"{self.credential}/{self.chat}" if self.chat else self.credential

    def in_chat(self, chat: object) -> Caller:
        """This caller within the chat that a client named, if it named one."""
        if not chat or not isinstance(chat, str):
            return self
        return self._replace(chat=chat[:_MAX_CHAT_ID].encode(errors="replace").decode())

    def reaches(self, workspace: str) -> bool:
        return self.workspaces is None or workspace in self.workspaces
