"""A real `serve` process, called over HTTP as clients call it."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from chatgpt_codex import http_client
from support.scratch import PROGRAM, ScratchCase, wait_until


class ToolError(Exception):
    def __init__(self, status, code, message):
        super().__init__(f"{status} {code}: {message}")
        self.status, self.code, self.message = status, code, message


class RunningBridge:
    """Runs `chatgpt-codex ARGUMENTS` until it prints its loopback address."""

    def __init__(self, arguments, env, cwd, wrapper=()):
        descriptor, name = tempfile.mkstemp(dir=Path(env["HOME"]).parent, suffix=".log")
        self._log = Path(name)
        command = [*map(str, wrapper), *PROGRAM, *map(str, arguments)]
        self.process = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=descriptor, stderr=descriptor
        )
        os.close(descriptor)
        wait_until(lambda: self.process.poll() is not None or self._address())
        assert self._address(), self.output
        self.url, self.port = self._address()[0], int(self._address()[1])
        config = Path(env["CHATGPT_CODEX_HOME"], "config.json")
        self.token = json.loads((self.as_it_sees(config) if wrapper else config).read_bytes())["token"]

    def as_it_sees(self, path):
        """`path` among the bridge's own mounts (Linux)."""
        return Path(f"/proc/{self.process.pid}/root{path}")

    def _address(self):
        return re.search(r"http://127\.0\.0\.1:(\d+)", self.output)

    @property
    def output(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    def request(self, path, payload=None, headers=None, token=None):
        """GET, or POST `payload` as JSON. `token=""` sends no credential."""
        token = self.token if token is None else token
        sent = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        return http_client.request(self.url + path, payload, sent, timeout=60)

    def call(self, tool, /, *, chat=None, **arguments):
        """A tool's result through Actions; a failure raises `ToolError`."""
        answer = self.request("/" + tool, arguments, {"Openai-Conversation-Id": chat} if chat else None)
        if answer.status != 200:
            raise ToolError(answer.status, **answer.json()["error"])
        return answer.json()

    def mcp(self, tool, /, *, chat=None, **arguments):
        """A tool's whole result through MCP."""
        params = {"name": tool, "arguments": arguments, "_meta": {"openai/session": chat} if chat else {}}
        message = {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}
        return self.request("/mcp", message).json()["result"]

    def text(self, tool, /, **arguments):
        """What a model reads."""
        return self.mcp(tool, **arguments)["content"][0]["text"]

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait(30)


class BridgeCase(ScratchCase):
    """`call` and its kin start a bridge on the project when first used."""

    _bridge = None
    wrapper = ()
    """A command that the bridge is started through."""

    def serve(self, *options):
        """Start a bridge, which becomes `self.bridge`. Later options override the defaults."""
        arguments = ["serve", self.project, "--port", "0", "--tunnel", "none", *options]
        self._bridge = self.start(arguments)
        return self._bridge

    def start(self, arguments, env=None):
        bridge = RunningBridge(arguments, env or self.env, self.scratch, self.wrapper)
        self.addCleanup(lambda: self.assertEqual(bridge.output.partition("Traceback")[2][:4000], ""))
        self.addCleanup(bridge.stop)
        return bridge

    @property
    def bridge(self):
        return self._bridge or self.serve()

    def call(self, tool, /, **arguments):
        return self.bridge.call(tool, **arguments)

    def text(self, tool, /, **arguments):
        return self.bridge.text(tool, **arguments)

    def refused(self, code, tool, /, **arguments):
        """Assert that a call fails with `code`, and return the message."""
        with self.assertRaises(ToolError) as caught:
            self.call(tool, **arguments)
        self.assertEqual(caught.exception.code, code, caught.exception.message)
        self.assertLess(caught.exception.status, 500)
        return caught.exception.message
