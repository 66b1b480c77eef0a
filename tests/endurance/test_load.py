"""Many callers at once, and callers and disks that misbehave."""

import collections
import contextlib
import json
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from commands.network.cases import SERVE, NetworkCase
from endurance.actors import DOCUMENTS, WEIGHTS, Caller, Owner
from support import BridgeCase, ToolError, need_program, wait_until
from support.approvals import Asking
from support.endurance import chance, linux_only, processes_under, report, size, vitals
from workspace.documents.test_notebooks import cell, saved

CLIENTS = 50
ROUNDS = 5


class LoadTest(Asking, NetworkCase):
    def setUp(self):
        super().setUp()
        self.use_own_names()
        for name in ("sed", "mv", "pdftotext"):
            self.add_program(name, need_program(name))
        site = self.start_server()
        site.seen = collections.deque(maxlen=1)
        self.cli("authorize", "--host", f"localhost:{site.port}", f"api.test:{site.port}")
        self.callers = [Caller(self.bridge, number, site.port) for number in range(CLIENTS)]
        self.write({**{name: data for name, (data, _) in DOCUMENTS.items()}, "index.html": "dev server"})
        self.write({**self.expected_files(), "own/typed": ""})
        self.commit()
        self.owner = Owner(self, self.start_job(SERVE.format(8000), timeout_seconds=7200)["urls"][0]["url"])

    def expected_files(self):
        source = "\n".join(caller.line("notebook") for caller in self.callers).splitlines(True)
        return {
            "shared.txt": "".join(caller.line("patch") + "\n" for caller in self.callers),
            "shared.ipynb": saved([{**cell("code", ""), "source": source}]),
            **{caller.log: caller.logged for caller in self.callers},
        }

    def measure(self):
        return {**vitals(self.bridge), "processes": len(processes_under(self.scratch))}

    def play_round(self, calls):
        """The first failure ends it."""
        plans = [caller.choose(calls) for caller in self.callers]
        with ThreadPoolExecutor(CLIENTS) as pool:
            working = [pool.submit(caller.work, plan) for caller, plan in zip(self.callers, plans)]
            try:
                self.owner.work(lambda: len([future.result() for future in working if future.done()]) == CLIENTS)
            finally:
                for plan in plans:
                    plan.clear()

    def test_mixed_calls_lose_no_edit_and_leak_nothing(self):
        self.callers[0].work(WEIGHTS)
        self.owner.look()
        idle = self.measure()
        calls, rounds, started = size(750, 100_000) // CLIENTS // ROUNDS, [], time.monotonic()
        for _ in range(ROUNDS):
            self.play_round(calls)
            wait_until(lambda: vitals(self.bridge)["threads"] < idle["threads"] + 10)
            rounds.append(self.measure())
        report(f"{calls * CLIENTS * ROUNDS} calls in {time.monotonic() - started:.0f} s; after each fifth: {rounds}")
        report(json.dumps(sum((caller.counts for caller in self.callers), self.owner.counts)))
        expected = {**self.expected_files(), "own/typed": self.owner.typed}
        self.assertEqual({name: self.read(name).decode() for name in expected}, expected)
        for name, slack in {"megabytes": 15, "threads": 5, "descriptors": 10, "processes": 3}.items():
            self.assertLessEqual(rounds[-1][name], rounds[1][name] + slack, rounds)
        self.bridge.stop()
        wait_until(lambda: not processes_under(self.scratch))


@linux_only
class NuisanceTest(BridgeCase):
    def test_slow_idle_and_half_closed_connections_stop_nobody_and_leave_nothing(self):
        self.write({"a.txt": "hello\n" * 4000})
        # The store and the file events are opened on first use, and stay open.
        self.call("workspace_status")
        self.call("read_file", path="a.txt")
        before, random = vitals(self.bridge), chance()
        head = f"POST /read_file HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.bridge.token}\r\n"
        request = (head + 'Content-Length: 16\r\n\r\n{"path":"a.txt"}').encode()
        peers = collections.deque()
        for number in range(size(300, 5000)):
            peer = socket.create_connection(("127.0.0.1", self.bridge.port))
            peers.append(peer)
            # Part of a request, or many requests whose answers are never read.
            peer.sendall(request * 200 if number % 50 == 0 else request[: random.randrange(len(request))])
            if random.random() < 0.2:
                peer.shutdown(socket.SHUT_WR)
            if len(peers) > 400:
                peers.popleft().close()
            if number % 20 == 0:
                self.assertEqual(self.call("read_file", path="a.txt", end_line=1)["files"][0]["content"], "hello\n")
        for peer in peers:
            peer.close()
        wait_until(lambda: all(vitals(self.bridge)[name] <= before[name] + 6 for name in ("threads", "descriptors")))

    def test_a_workspace_that_vanishes_under_load_stops_no_other_and_can_return(self):
        other = self.scratch / "other"
        other.mkdir()
        self.serve()
        self.cli("workspace", "add", "other", other)

        def use(workspace):
            self.call("write_file", workspace=workspace, path="d/a.txt", content="word\n", overwrite=True)
            self.call("exec_command", workspace=workspace, command="touch b.txt")
            return [match["path"] for match in self.call("search_text", workspace=workspace, query="word")["matches"]]

        with ThreadPoolExecutor(1) as pool:
            for _ in range(size(5, 100)):
                doomed = pool.submit(use, "other")
                time.sleep(chance().random() / 50)
                shutil.rmtree(other, ignore_errors=True)
                self.assertEqual(use("project"), ["d/a.txt"])
                self.assertLess(getattr(doomed.exception(), "status", 200 if doomed.exception() is None else 500), 500)
                other.mkdir(exist_ok=True)
                self.assertEqual(use("other"), ["d/a.txt"])

    def test_on_a_full_disk_reads_go_on_edits_are_whole_and_all_recovers(self):
        # The bridge alone sees a small disk, which holds both the project and the state.
        script = 'mount -t tmpfs -o size=4m none "$0" && mkdir "$0/project" && exec "$@"'
        disk = self.scratch / "disk"
        disk.mkdir()
        self.project, self.env["CHATGPT_CODEX_HOME"] = disk / "project", str(disk / "state")
        self.wrapper = [need_program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, disk]
        seen = self.bridge.as_it_sees(disk)
        self.call("write_file", path="a.txt", content="version 0\n")
        subprocess.run(["dd", "if=/dev/zero", f"of={seen}/filler", "bs=1k"], capture_output=True)
        content = "version 0\n"
        for number in range(1, size(10, 200)):
            with contextlib.suppress(ToolError):
                wanted = f"version {number}\n" * number
                self.call("write_file", path="a.txt", content=wanted, overwrite=True)
                content = wanted
            self.assertEqual(self.call("read_file", path="a.txt", chat=str(number))["files"][0]["content"], content)
            self.assertTrue(self.call("search_text", query="version")["matches"])
            self.assertIn("a.txt", self.text("workspace_status"))
        self.assertRegex(self.refused("os_error", "write_file", path="big", content="x" * 500_000), "space|full")
        (seen / "filler").unlink()
        self.call("write_file", path="a.txt", content="after\n", overwrite=True)
        self.call("undo_changes")
        self.assertEqual([path.read_text() for path in (seen / "project").iterdir()], [content])
