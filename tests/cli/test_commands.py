import contextlib
import json
import socket
import sqlite3
from pathlib import Path

from support import BridgeCase


class FailureTest(BridgeCase):
    def one_line(self, *arguments, expect=1):
        lines = self.cli(*arguments, expect=expect).stderr.splitlines()
        self.assertEqual(len(lines), 1, lines)
        return lines[0]

    def test_a_busy_port_is_one_line_and_changes_nothing(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            line = self.one_line("serve", self.project, "--port", taken.getsockname()[1], "--tunnel", "none")
        self.assertIn("already in use", line)
        self.assertEqual(self.cli_json("workspace", "list")["workspaces"], {})

    def test_folders_that_cannot_be_shared_are_named(self):
        serve = ("serve", "--port", "0", "--tunnel", "none")
        self.assertIn("nowhere does not exist", self.one_line(*serve, "nowhere"))
        for folder in (self.home, self.scratch, Path(self.scratch.anchor)):
            self.assertIn("is not shared", self.one_line(*serve, folder))
        self.assertIn("own state", self.one_line(*serve, self.state))

    def test_a_damaged_or_newer_store_is_named_and_left_as_it_is(self):
        self.cli("log")
        store = self.state / "state.sqlite"
        with contextlib.closing(sqlite3.connect(store)) as database, database:
            database.execute("UPDATE formats SET version = version + 1")
        self.assertIn("newer", self.one_line("log"))
        store.write_bytes(b"not a database" * 100)
        self.assertIn("state.sqlite is damaged", self.one_line("log"))
        self.assertIn("state.sqlite is damaged", self.cli("doctor", expect=1).stdout)
        self.assertEqual(store.read_bytes(), b"not a database" * 100)

    def test_bad_arguments_are_one_line(self):
        self.assertIn("--ttl-minutes", self.one_line("channel", "renew", "--ttl-minutes", "nan", expect=2))
        self.assertIn("--port", self.one_line("serve", "--port", "70000", expect=2))
        self.assertIn("cannot name", self.one_line("workspace", "add", "a/b", self.project))
        self.assertIn(
            "not an address", self.one_line("channel", "register", "--workspace", ".", "--public-base-url", 'x"')
        )

    def test_errors_are_translated_but_json_stays_english(self):
        done = self.cli("--lang", "zh", "workspace", "switch", "nope", "--json", expect=1)
        self.assertIn("没有名为", done.stderr)
        self.assertEqual(json.loads(done.stdout)["error"]["code"], "unknown_workspace")
        self.assertIn("No workspace is named", json.loads(done.stdout)["error"]["message"])

    def test_the_language_comes_from_the_option_the_variable_or_the_locale(self):
        plain = {name: value for name, value in self.env.items() if name != "CHATGPT_CODEX_LANG"}
        for env, arguments, expected in [
            (self.env, ["token", "--lang", "zh"], "用法"),
            ({**plain, "CHATGPT_CODEX_LANG": "zh"}, [], "用法"),
            ({**plain, "LC_ALL": "zh_CN.UTF-8"}, [], "用法"),
            ({**plain, "LC_ALL": "zh_CN.UTF-8"}, ["--lang", "en"], "usage"),
        ]:
            self.assertTrue(self.cli(*arguments, "--help", env=env).stdout.startswith(expected))


class SharingTest(BridgeCase):
    def shared(self):
        return self.cli_json("workspace", "list")

    def test_serve_needs_no_earlier_command_and_prints_no_token(self):
        self.serve()
        self.assertEqual(self.shared(), {"active_workspace": "project", "workspaces": {"project": str(self.project)}})
        self.assertEqual(self.cli("token").stdout.strip(), self.bridge.token)
        for shown in [
            self.bridge.output,
            *(
                self.cli(*words, "--json", expect=None).stdout
                for words in (["status"], ["doctor"], ["channel", "status"])
            ),
        ]:
            self.assertNotIn(self.bridge.token, shown)

    def test_without_a_path_or_a_terminal_serve_shares_nothing_new(self):
        self.cli("channel", "register", "--workspace", self.project)
        self.start(["serve", "--port", "0", "--tunnel", "none"])
        self.assertEqual(list(self.shared()["workspaces"]), ["project"])

    def test_folders_of_one_name_get_distinct_workspaces(self):
        twin = self.scratch / "elsewhere" / "project"
        twin.mkdir(parents=True)
        for folder in (self.project, twin, twin):
            self.cli("channel", "register", "--workspace", folder)
        self.assertEqual(self.shared()["workspaces"], {"project": str(self.project), "project-2": str(twin)})
        self.assertIn("already shared", self.cli("workspace", "add", "again", twin, expect=1).stderr)

    def test_a_removed_workspace_takes_its_permissions_along(self):
        self.cli("workspace", "add", "app", self.project)
        self.assertTrue(self.cli_json("authorize", "--workspace", "app", "--allow", "network")["network"])
        self.assertFalse(self.cli_json("authorize")["network"])
        self.cli("workspace", "remove", "app")
        self.cli("workspace", "add", "app", self.project)
        self.assertFalse(self.cli_json("authorize", "--workspace", "app")["network"])

    def test_another_config_file_is_used_and_keeps_the_owners_own_keys(self):
        config = self.scratch / "other.json"
        config.write_text('{"note": "mine"}')
        token = self.cli("--config", config, "token").stdout.strip()
        saved = json.loads(config.read_text())
        self.assertEqual((saved["token"], saved["note"]), (token, "mine"))
        self.assertFalse((self.state / "config.json").exists())

    def test_status_tells_a_running_bridge_from_a_stopped_one(self):
        self.serve()
        self.assertTrue(self.cli_json("status")["running"])
        self.assertEqual(self.cli_json("openapi"), self.bridge.request("/openapi.json").json())
        self.bridge.kill()
        self.assertFalse(self.cli_json("status")["running"])

    def test_doctor_fails_on_a_workspace_that_is_gone(self):
        gone = self.scratch / "gone"
        gone.mkdir()
        self.cli("channel", "register", "--workspace", gone)
        gone.rmdir()
        failed = [check for check in self.cli_json("doctor", expect=1)["checks"] if check["state"] == "failed"]
        self.assertEqual([check["name"] for check in failed], ["workspace gone"])
