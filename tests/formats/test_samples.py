"""What a release stored opens, whole, in this version."""

import json
import re
import shutil
import unittest

from chatgpt_codex import __version__
from chatgpt_codex.builder.forms import configured
from chatgpt_codex.state.home import State
from chatgpt_codex.tunnel.settings import load_settings
from formats.sample import LARGE, PLACE, SAMPLES, restore, stored_files
from support import ROOT, BridgeCase, snapshot
from support.approvals import Phone
from support.oauth import browse


class Release010Test(BridgeCase):
    sample = SAMPLES / "0.1.0"
    workspaces = ("project",)

    def setUp(self):
        super().setUp()
        self.facts = restore(self, self.sample)
        self.saved_url = State(self.state).config.read().local_url

    def test_settings_open(self):
        self.assertEqual(self.cli("token").stdout.strip(), self.facts["token"])
        folders = {name: str(self.scratch / name) for name in self.workspaces}
        self.assertEqual(self.cli_json("workspace", "list")["workspaces"], folders)
        self.assertEqual(self.cli_json("authorize")["hidden"], ["*.private"])
        membership = State(self.state).membership.read()
        self.assertEqual((membership.machine, membership.folders), ("laptop", {"project": str(self.project)}))
        self.assertEqual(load_settings(State(self.state)).choice, ("ngrok", "sample.example"))
        self.assertEqual(configured(State(self.state)).read().name, "sample")

    def test_checkpoints_jobs_and_the_log_open(self):
        self.assertIn("write_file", [call["tool"] for call in self.cli_json("log")["calls"]])
        self.leave_the_relay()
        self.assertEqual(self.call("read_job", job_id=self.facts["job_id"])["output"], "printed\n")
        self.assertIn("+third", self.cli_json("changes")["diff"])
        for _ in range(3):
            self.cli("undo")
        self.assertEqual({path.name: path.read_text() for path in self.project.iterdir()}, {"a.txt": "first\n"})

    def test_its_checkpoints_can_be_undone_by_path_beside_new_ones(self):
        self.leave_the_relay()
        result = self.call("exec_command", workspace="project", command="echo new > made")
        self.assertEqual(result["changed_files"], ["made"])
        self.cli("undo", "--paths", "a.txt")
        self.assertEqual((self.read("a.txt"), self.read("made")), (b"second\n", b"new\n"))

    def test_runs_and_their_evidence_open(self):
        self.leave_the_relay()
        step = self.call("wait_step", step_id=self.facts["step_id"])
        self.assertEqual((step["summary"], step["validations"]), ("Added Flask.", [{"name": "check", "passed": True}]))
        self.assertIn("+flask", json.dumps(self.call("get_step_result", step_id=step["step_id"])))
        self.assertIn("Added Flask.", json.dumps(self.call("get_step_logs", step_id=step["step_id"])))
        self.assertIn("planner", self.cli("codex", "agent", "show", "planner").stdout)

    def test_a_sign_in_still_works(self):
        self.keep_the_address()
        form = {"grant_type": "refresh_token", "client_id": self.facts["client_id"]}
        form["refresh_token"] = self.facts["tokens"]["refresh_token"]
        for tokens in (self.facts["tokens"], browse(self.bridge.url + "/oauth/token", form).json()):
            self.assertEqual(self.bridge.request("/list_files", {}, token=tokens["access_token"]).status, 200)

    def test_a_relays_machines_and_tokens_open(self):
        shutil.move(self.state / "relay.sqlite", self.state / "state.sqlite")
        self.assertIn("ci", self.cli("relay", "token", "list").stdout)
        self.assertIn("laptop", self.cli("relay", "revoke", "laptop").stdout)
        relay = self.start(["relay", "serve", "--port", "0"])
        self.assertEqual(relay.request("/list_instances", {}, token=self.facts["relay_token"]).status, 200)

    def keep_the_address(self):
        self.leave_the_relay()
        self.cli("channel", "register", "--workspace", self.project, "--public-base-url", self.saved_url)

    def leave_the_relay(self):
        """The port that the sample's relay had may be anyone's by now."""
        (self.state / "connector.json").unlink()


class Release020Test(Release010Test):
    sample = SAMPLES / "0.2.0"
    workspaces = ("project", "other")

    def test_each_kind_of_checkpoint_is_undone(self):
        self.leave_the_relay()
        checkpoints = self.facts["checkpoints"]

        def undo(name=None, **arguments):
            return self.call("undo_changes", workspace="other", checkpoint=checkpoints.get(name), **arguments)

        self.assertEqual(undo(paths=["cut"])["changed_files"], ["cut"])
        self.assertEqual(undo("large")["changed_files"], ["large"])
        self.assertEqual(undo("brokered")["changed_files"], ["brokered", "new/file"])
        self.assertEqual(undo("compared")["changed_files"], ["patched"])
        self.assertEqual(undo("compared", paths=["."])["changed_files"], ["made"])
        undo("partial_undo")
        files = {name: data.decode() for name, (data, _) in snapshot(self.scratch / "other").items()}
        first = dict.fromkeys(["patched", "brokered", "cut"], "first\n")
        self.assertTrue(files.pop("large") == LARGE)
        self.assertEqual(files.pop("linked"), "KEY=the owner's\n")
        self.assertEqual(files, {**first, "guessed": "second\n", ".env": "KEY=from a chat\n"})

    def test_notes_the_last_workspace_and_what_a_chat_wrote_into_a_secret_file_open(self):
        self.leave_the_relay()
        self.assertEqual(self.call("workspace_status")["worked_in_last"], "other")
        self.assertIn("Set the key. Next: test.", self.text("show_work", workspace="other"))
        self.assertIn("KEY=from a chat", self.text("read_file", workspace="other", path=".env"))

    def test_what_was_saved_through_a_secrets_link_stays_secret(self):
        self.leave_the_relay()
        self.refused("secret_file", "read_file", workspace="other", path="linked")

    def test_a_paired_browser_decides_a_request_and_a_grant_for_an_hour_holds(self):
        self.keep_the_address()
        phone, url = Phone(), f"{self.bridge.url}/approve?id={self.facts['approval_id']}"
        phone.cookies = self.facts["cookies"]
        self.assertIn("Run the migrations.", phone.text(url))
        phone.submit(url, choice="always")
        self.assertEqual(State(self.state).permissions.read().of("other").hosts, ("waiting.test", "granted.test"))


class SamplesTest(unittest.TestCase):
    def test_this_versions_sample_holds_every_table_and_no_real_path(self):
        code = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "chatgpt_codex").rglob("*.py"))
        stored = "\n".join(text for _, text in stored_files(SAMPLES / __version__))
        tables = (set(re.findall(r"CREATE TABLE (\w+) ?\(", text)) for text in (code, stored))
        self.assertEqual(*(names - {"formats", "sqlite_sequence"} for names in tables))
        blobs = b"\n".join(map(bytes.fromhex, re.findall(r"X'(\w+)'", stored))).decode(errors="replace")
        self.assertEqual(set(re.findall(r"""(?m)(?:^|(?<=[\s"'=]))/\w+(?=/)""", stored + blobs)), {PLACE, "/dev"})
