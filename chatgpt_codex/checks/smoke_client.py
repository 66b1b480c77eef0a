"""The client that `api-smoke`'s cases call through. It speaks one protocol, and remembers which tools it called."""

from __future__ import annotations

from pathlib import Path

from chatgpt_codex import outbound
from chatgpt_codex.errors import BridgeError

PROTOCOLS = ("actions", "mcp")


class SmokeClient:
    def __init__(self, protocol: str, url: str, token: str, project: Path) -> None:
        self.protocol = protocol
        self.url = url
        self.token = token
        self.project = project
        self.called: set[str] = set()

    def call(self, tool: str, /, **arguments: object) -> str:
        """The result as text: JSON from Actions, and what a model reads from MCP. A refusal is raised as it came."""
        path, payload = "/" + tool, arguments
        if self.protocol == "mcp":
            params = {"name": tool, "arguments": arguments}
            path, payload = "/mcp", {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}
        answer = outbound.request(self.url + path, payload, {"Authorization": f"Bearer {self.token}"}, timeout=60)
        reply = answer.json()
        if "error" in reply:
            raise BridgeError(str(reply["error"]["code"]), reply["error"]["message"])
        text: str = reply["result"]["content"][0]["text"] if self.protocol == "mcp" else answer.body.decode()
        if self.protocol == "mcp" and reply["result"]["isError"]:
            code, _, message = text.partition(": ")
            raise BridgeError(code, message)
        self.called.add(tool)
        return text

    def expect(self, wanted: str, tool: str, /, **arguments: object) -> str:
        """Call a tool whose result must hold `wanted`."""
        text = self.call(tool, **arguments)
        require(wanted in text, f"{tool} did not answer with {wanted!r}: {text[:300]}")
        return text

    def expect_refusal(self, code: str, tool: str, /, **arguments: object) -> None:
        try:
            self.call(tool, **arguments)
        except BridgeError as error:
            require(error.code == code, f"{tool} failed with {error.code}, not {code}: {error.message}")
        else:
            raise BridgeError("smoke_failed", f"{tool} was not refused")


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise BridgeError("smoke_failed", problem)
