"""`kill -9` at random moments. The next start must find every change whole, or not made at all."""

import collections
import contextlib
import http.client
import itertools
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from chatgpt_codex.state.files import locked
from chatgpt_codex.state.home import State
from chatgpt_codex.state.requests import Requests
from commands.broker.promises import BrokerCase
from support import BridgeCase, scripted_model, snapshot, wait_until
from support.approvals import Asking
from support.codex import CodexCase
from support.endurance import chance, envelope, linux_only, processes_under, report, size, update

FILES = [f"src/{number}/file.txt" for number in range(12)]
FILLER = "an untouched line\r\n" * 500
REWRITE_CONFIG = """
import itertools
from chatgpt_codex.state import channel, permissions
from chatgpt_codex.state.home import State
for minutes in itertools.count(60):
    channel.renew(State(), minutes)
    permissions.authorize(State().permissions, None, {"browser": minutes % 2 == 0})
    print(flush=True)
"""
CHURN = """
while :; do
  for folder in src/*; do
    sed -i 's/version/edition/' $folder/file.txt; echo more >> $folder/file.txt; chmod +x $folder/file.txt
    mv $folder moved; cp -r moved $folder; ln -s file.txt moved/link; rm -r moved; echo new > $folder/new
  done
done
"""


@linux_only
class KillTest(CodexCase):
    def setUp(self):
        super().setUp()
        self.write(dict.fromkeys(FILES, f"version 0\r\n{FILLER}"))
        self.commit()
        self.random = chance(self.id())
        self.version = 0

    def whole_version(self):
        """The one version that every file holds, with no file beside them."""
        files = {path: content for path, (content, _) in snapshot(self.project).items()}
        version = int(files[FILES[0]].split()[1])
        self.assertEqual(files, dict.fromkeys(FILES, f"version {version}\r\n{FILLER}".encode()))
        return version

    def change(self):
        return "".join(update(path, f"version {self.version}", f"version {self.version + 1}") for path in FILES)

    def patch(self):
        self.call("apply_patch", patch=envelope(self.change()))
        self.version += 1

    def undo(self):
        self.call("undo_changes")
        self.version -= 1

    def run_codex(self):
        goal = f"Make change {self.random.random()}."
        self.model.play(scripted_model.patch(self.change()), when=goal)
        step = self.call("submit_task", instance_id="project", goal=goal)
        for gate in step["gates"]:
            self.call("approve_gate", gate_id=gate["gate_id"])
        self.call("finish_run", run_id=step["run_id"], action="apply")
        self.version += 1

    def kill_during(self, steps, seconds):
        """Repeat `steps`, kill the bridge within `seconds`, start another, and check the files."""

        def work():
            with contextlib.suppress(OSError):
                for step in itertools.cycle(steps):
                    step()

        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work)
            time.sleep(self.random.uniform(0, seconds))
            self.bridge.kill()
            working.result()
        self.serve()
        found = self.whole_version()
        self.assertLessEqual(abs(found - self.version), 1)
        self.version = found

    def test_during_patches_and_undo(self):
        for number in range(size(6, 130)):
            self.patch()
            self.kill_during([self.patch, self.undo] if number % 2 else [self.patch], 0.1)
        report(f"{number + 1} kills; the files reached version {self.version}")

    def test_during_config_writes(self):
        token = self.bridge.token
        for number in range(size(4, 40)):
            with subprocess.Popen(
                [sys.executable, "-c", REWRITE_CONFIG], env=self.env, stdout=subprocess.PIPE
            ) as writer:
                writer.stdout.readline()
                time.sleep(self.random.uniform(0, 0.01))
                writer.kill()
            self.assertEqual(json.loads((self.state / "config.json").read_bytes())["token"], token)
            self.bridge.kill()
            self.serve()
            self.patch()
            self.assertEqual(self.whole_version(), number + 1)

    def test_during_runs(self):
        self.serve()
        started = time.monotonic()
        self.run_codex()
        seconds = time.monotonic() - started
        for _ in range(size(2, 30)):
            self.kill_during([self.run_codex], seconds * 1.5)
            wait_until(lambda: not self.codex_processes())
            for run in self.call("get_instance", instance_id="project")["runs"]:
                self.assertFalse({step["state"] for step in run["steps"]} & {"pending", "running", "validating"})
        self.run_codex()
        self.assertEqual(self.whole_version(), self.version)


class CommandKillTest(BrokerCase):
    backend = "bubblewrap"

    def test_no_process_is_left_and_undo_takes_back_all_but_the_owners_work(self):
        self.write(dict.fromkeys(FILES, f"version 0\r\n{FILLER}"))
        self.commit()
        random, before = chance(self.id()), snapshot(self.project)
        for number in range(size(2, 100)):
            job = self.run_command(CHURN, wait_seconds=0)["job_id"]
            wait_until((self.project / "src/0/new").exists)
            self.write({"typed": f"saved {number}"})
            before["typed"] = (f"saved {number}".encode(), (self.project / "typed").stat().st_mode & 0o777)
            time.sleep(random.uniform(0, 0.3))
            self.bridge.kill()
            wait_until(lambda: not processes_under(self.scratch))
            self.serve()
            result = self.call("read_job", job_id=job)
            self.assertEqual((result["running"], result["ended_by"]), (False, "shutdown"))
            self.call("undo_changes", paths=["."])
            self.assertEqual(snapshot(self.project), before)
            self.assertEqual({path.name for path in self.project.iterdir()}, {".git", "src", "typed"})


@linux_only
class ApprovalKillTest(Asking, BridgeCase):
    def setUp(self):
        super().setUp()
        self.phone, self.stored = self.paired(), State(self.state)
        self.addCleanup(self.stored.store.close)

    def standing(self, request):
        """Its state, and whether its host is granted."""
        found = Requests(self.stored).get(request["approval_id"])
        return found.state, found.value in self.stored.permissions.read().of("project").hosts

    def kill_during_approval(self, request, wait):
        url = request["approval_url"]
        form = {**self.phone.fields(url), "choice": "always"}

        def tap():
            with contextlib.suppress(OSError, http.client.HTTPException):
                return self.phone.send(url, form).status

        with ThreadPoolExecutor(1) as pool:
            tapping = pool.submit(tap)
            wait()
            self.bridge.kill()
        self.serve("--port", self.bridge.port)
        found, done = self.standing(request), ("approved", True)
        possible = [done] if tapping.result() else [("pending", False), ("working", False), ("working", True), done]
        self.assertIn(found, possible)
        return found

    def test_a_tap_counts_whole_or_can_be_made_again(self):
        random, outcomes = chance(self.id()), collections.Counter()
        # A client may make 60 requests an hour, and each of these may be made twice.
        first, *hosts = (f"host{number}.test" for number in range(size(3, 30)))
        request = self.ask("host", first)
        # The lock stops the bridge between the decision and the grant.
        with locked(self.state / "permissions.json.lock"):
            self.kill_during_approval(request, lambda: wait_until(lambda: self.standing(request)[0] == "working"))
        for host in hosts:
            request = self.ask("host", host)
            state, granted = self.kill_during_approval(request, lambda: time.sleep(random.uniform(0, 0.02)))
            outcomes[state, granted] += 1
            if state == "pending":
                self.phone.submit(request["approval_url"], choice="always")
        for host in (*hosts, first):
            again = wait_until(lambda host=host: "under way" not in (found := self.ask("host", host))["note"] and found)
            if again["state"] == "pending":
                self.phone.submit(again["approval_url"], choice="always")
        self.assertCountEqual(self.stored.permissions.read().of("project").hosts, (first, *hosts))
        report(f"{len(hosts) + 1} kills; those at a random moment left {dict(outcomes)}")
