"""The chats and the owner of the load test. Each knows what its own files must hold, so a lost edit shows."""

import collections
import contextlib
import re
import threading
import time

from chatgpt_codex import http_client
from console.test_server import enter
from support import git
from support.endurance import chance, envelope, size, update
from workspace.documents.test_office import DOCUMENT, SLIDES, WORKBOOK
from workspace.documents.test_pdf import pdf

WEIGHTS = {"read": 160, "search": 52, "list": 36, "status": 6, "diff": 3, "card": 3, "git": 8, "document": 8}
WEIGHTS |= {"patch": 44, "notebook": 8, "write": 18, "command": 3, "undo": 2, "wrong": 40}
WEIGHTS |= {"ask": 6, "proxy": 1, "refused": 1, "localhost": 1}
DOCUMENTS = {
    "a.docx": (DOCUMENT, "# Terms"),
    "a.xlsx": (WORKBOOK, "# Sheet: Costs"),
    "a.pptx": (SLIDES, "# Slide 1: Sales"),
    "a.pdf": (pdf("Hello"), "# Page 1"),
}
GIT = {"status": "shared.txt", "diff": "+caller 0 ", "log": "start", "blame": "caller 0 ", "show": "caller 0 "}
# Commands run at a low priority. On a busy machine, every caller would soon be waiting for one.
COMMANDS = threading.Semaphore(6)
VIEWS = ("home", "changes", "runs", "commands", "calls", "access")


def has_failed(answer):
    return answer.status != 200 or b'"isError":true' in answer.body


class Caller:
    """A chat that owns one line of each shared file, and a log that its commands write."""

    def __init__(self, bridge, number, site_port):
        self.bridge, self.number, self.site_port = bridge, number, site_port
        self.random, self.counts = chance(number), collections.Counter()
        self.log, self.logged, self.undoable = f"own/{number}.log", "first\n", []
        self.headers = {"Authorization": f"Bearer {bridge.token}", "Openai-Conversation-Id": f"chat {number}"}

    def line(self, kind, ahead=0):
        return f"caller {self.number} is at {self.counts[kind] + ahead}."

    def choose(self, calls):
        return self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=calls)

    def work(self, kinds):
        with contextlib.closing(http_client.connect(self.bridge.url, 120)) as connection:
            for wanted in kinds:
                kind = "command" if wanted == "undo" and not self.undoable else wanted
                tool, arguments, expected = self.plan(kind)
                with COMMANDS if tool == "exec_command" else contextlib.nullcontext():
                    answer = self.send(connection, tool, arguments)
                assert answer.status < 500 and has_failed(answer) == (kind == "wrong"), (kind, arguments, answer)
                assert expected.encode() in answer.body, (kind, expected, answer)
                if kind == "command":
                    self.undoable = [(re.search(r"\bc\d+\b", answer.body.decode())[0], self.logged)]
                    self.logged = f"{self.line(kind)}\n{self.logged.partition(chr(10))[0]}\n"
                self.counts[kind] += 1

    def send(self, connection, tool, arguments):
        """Through Actions or MCP. Like a chat, it repeats a call that was `busy`, and waits for a job."""
        path, payload = "/" + tool, arguments
        if tool == "show_work" or self.random.random() < 0.5:
            params = {"name": tool, "arguments": arguments}
            path, payload = "/mcp", {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}
        for _ in range(20):
            answer = http_client.exchange(connection, path, payload, self.headers)
            if has_failed(answer) and b"busy" in answer.body:
                self.counts["busy"] += 1
            elif tool == "exec_command" and re.search(rb'"running":true|Still running', answer.body):
                path, payload = "/read_job", {"job_id": re.search(r"\bj[0-9a-f]{10}\b", answer.body.decode())[0]}
            else:
                break
        return answer

    def plan(self, kind):
        """A tool, its arguments, and a text that its answer must hold."""
        if kind in ("patch", "notebook"):
            path = "shared.txt" if kind == "patch" else "shared.ipynb"
            patch = envelope(update(path, self.line(kind), self.line(kind, 1)))
            return "apply_patch", {"patch": patch, "note": f"Count on from {self.line(kind)}"}, path
        if kind == "undo":
            checkpoint, self.logged = self.undoable.pop()
            return "undo_changes", {"checkpoint": checkpoint}, self.log
        own, line, log = f"own/{self.number}.txt", self.line("patch"), self.log
        document, action = self.random.choice(list(DOCUMENTS)), self.random.choice(list(GIT))
        rewrite = f"echo {self.line('command')} > {log}.new && sed 1q {log} >> {log}.new && mv {log}.new {log}"
        revision = {"revision": "HEAD"} if action == "show" else {}
        return {
            "read": ("read_file", {"path": "shared.txt"}, line),
            "search": ("search_text", {"query": line, "pattern": "shared.txt"}, "shared.txt"),
            "list": ("list_files", {"pattern": "*.txt"}, "shared.txt"),
            "status": ("workspace_status", {}, "shared.txt"),
            "diff": ("show_changes", {"path": "shared.txt"}, "project"),
            "card": ("show_work", {}, "Running: "),
            "git": ("read_git", {"action": action, "path": "shared.txt", **revision}, GIT[action]),
            "document": ("read_file", {"path": document}, DOCUMENTS[document][1]),
            "wrong": ("read_file", {"path": 1}, "invalid_arguments"),
            "write": ("write_file", {"path": own, "content": f"{self.random.random()}\n", "overwrite": True}, own),
            "command": ("exec_command", {"command": rewrite}, log),
            "ask": ("request_access", {"kind": "host", "value": "db.test"}, "/approve?id="),
            "proxy": ("exec_command", {"command": f"curl -fsS http://api.test:{self.site_port}/"}, "served"),
            "refused": ("exec_command", {"command": f"curl -fsS http://other.test:{self.site_port}/"}, "/approve?id="),
            "localhost": ("exec_command", {"command": "curl -fsS localhost:8000"}, "dev server"),
        }[kind]


class Owner:
    """Saves and commits a file beside the commands' logs, watches the console and the dev server, and approves."""

    def __init__(self, case, dev_server):
        self.case, self.dev_server, self.phone = case, dev_server, case.paired()
        link = case.cli_json("console")["url"]
        self.overview = link.partition("/#")[0] + "/api/overview"
        self.headers = {"Authorization": f"Bearer {enter(link).json()['key']}"}
        self.typed, self.counts = "", collections.Counter()

    def work(self, is_over):
        # A client may make 60 requests an hour.
        approvals = size(1, 10)
        while not is_over():
            self.save()
            if self.counts["saves"] % 10 == 1:
                self.look()
            if approvals and self.counts["saves"] % size(1, 100) == 0:
                approvals -= 1
                self.approve()
            time.sleep(0.02)

    def save(self):
        with open(self.case.project / "own/typed", "a") as file:
            file.write("x")
        self.typed += "x"
        self.counts["saves"] += 1
        if self.counts["saves"] % 500 == 1:
            git(self.case.project, "commit", "-qm", "Type", "own/typed")

    def look(self):
        view = VIEWS[self.counts["looks"] % len(VIEWS)]
        answer = http_client.request(self.overview, {"view": view}, self.headers, timeout=120)
        assert answer.status == 200 and b"http.server" in answer.body, (view, answer)
        assert "db.test" in self.phone.text(self.case.ask("host", "db.test")["approval_url"])
        assert http_client.request(self.dev_server, timeout=60).body == b"dev server"
        self.counts["looks"] += 1

    def approve(self):
        host = f"host{self.counts['approvals']}.test"
        self.phone.submit(self.case.ask("host", host)["approval_url"], choice="hour")
        assert self.case.ask("host", host)["state"] == "approved"
        self.counts["approvals"] += 1
