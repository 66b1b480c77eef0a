import json
import re
import socket
import subprocess
from urllib.parse import urlsplit

from chatgpt_codex import http_client
from chatgpt_codex.console.server import ConsoleAddress
from chatgpt_codex.server.listener import Listener
from chatgpt_codex.server.messages import Response
from support import BridgeCase, posix_only
from support.scratch import PROGRAM


def post(link, action, key, values=None, headers=None):
    address = link.partition("/#")[0]
    return http_client.request(
        f"{address}/api/{action}", values or {}, {"Authorization": f"Bearer {key}", **(headers or {})}
    )


def enter(link):
    return post(link, "enter", re.search("ticket=([^&]+)", link)[1])


class ConsoleAccessTest(BridgeCase):
    def setUp(self):
        super().setUp()
        self.serve()
        self.link = self.cli_json("console")["url"]
        self.key = enter(self.link).json()["key"]

    def test_a_link_works_once(self):
        self.assertEqual(post(self.link, "overview", self.key).json()["access"], "open")
        self.assertEqual(enter(self.link).status, 401)

    def test_the_console_and_the_bridge_share_no_credential_and_no_route(self):
        for key in ("", self.bridge.token):
            self.assertEqual(post(self.link, "cut_off", key).status, 401)
        self.assertEqual(self.bridge.request("/list_files", {}, token=self.key).status, 401)
        self.assertEqual(self.bridge.request("/api/overview", {}).status, 404)
        self.assertNotIn(self.key, self.bridge.output)

    def test_another_site_a_rebound_name_or_a_tunnel_is_refused_even_with_the_key(self):
        for headers in [
            {"Origin": "https://evil.example"},
            {"Origin": "http://127.0.0.1:3000"},
            {"Host": "evil.example"},
            {"X-Forwarded-For": "203.0.113.1"},
        ]:
            self.assertEqual(post(self.link, "cut_off", self.key, headers=headers).status, 403, headers)
        self.assertEqual(self.cli_json("channel", "status")["access"], "open")

    @posix_only
    def test_a_command_cannot_read_the_key_even_with_the_network_on(self):
        self.cli("authorize", "--allow", "network")
        result = self.call("exec_command", command=f"cat {self.state}/console.json")
        self.assertNotEqual(result["exit_code"], 0)
        self.assertNotIn(json.loads((self.state / "console.json").read_bytes())["secret"], result["output"])

    def test_a_refusal_comes_in_the_language_of_the_page(self):
        answer = post(self.link, "switch", self.key, {"workspace": "nope", "language": "zh"})
        self.assertIn("没有名为", answer.json()["error"]["message"])

    def test_bad_fields_are_refused_and_odd_ones_do_no_harm(self):
        checkpoint = self.call("write_file", path="a.txt", content="new\n")["checkpoint"]
        for action, fields in [
            ("switch", {"workspace": 3}),
            ("switch", {"workspace": "project", "name": "unconfined", "on": True}),
            ("finish", {"id": "run_1", "action": "merge"}),
            ("undo", {"workspace": "project", "checkpoint": checkpoint, "paths": []}),
        ]:
            self.assertEqual(post(self.link, action, self.key, fields).status, 400, fields)
        for view in ("changes", "calls"):
            for search in ("%", "_' OR 1 --", "\0?"):
                found = post(self.link, "overview", self.key, {"view": view, "search": search, "before": 10**30})
                self.assertEqual(found.json()[view], [])

    def test_a_restart_keeps_the_port_and_changes_the_key(self):
        self.bridge.stop()
        self.serve()
        link = self.cli_json("console")["url"]
        self.assertEqual(link.partition("#")[0], self.link.partition("#")[0])
        self.assertEqual(post(link, "overview", self.key).status, 401)

    def test_the_secret_changes_if_another_program_has_had_the_port(self):
        before = post(self.link, "enter", self.key).json()["secret"]
        self.bridge.stop()
        with socket.create_server(("127.0.0.1", urlsplit(self.link).port)):
            self.serve()
            self.assertNotEqual(enter(self.cli_json("console")["url"]).json()["secret"], before)


class ConsoleAloneTest(BridgeCase):
    def test_another_program_on_the_port_of_a_killed_console_is_no_console(self):
        for answer in (Response(200, b"<html>"), Response(200, b"[]"), Response(401, b"{}")):
            with Listener("127.0.0.1", 0, lambda _, answer=answer: answer).running() as other:
                self.assertRaises(ConnectionError, ConsoleAddress(other.port, "secret", "salt").link, "en")

    def test_without_a_bridge_the_command_serves_the_page_and_can_undo(self):
        self.call("write_file", path="a.txt", content="new\n")
        self.bridge.stop()
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*PROGRAM, "console", "--json"], env=self.env, **streams) as console:
            try:
                link = json.loads(b"".join(console.stdout.readline() for _ in range(3)))["url"]
                key = enter(link).json()["key"]
                overview = post(link, "overview", key, {"view": "changes"}).json()
                change = {"workspace": "project", "checkpoint": overview["changes"][0]["id"]}
                diff = post(link, "change_diff", key, change).json()["diff"]
                post(link, "undo", key, {**change, "paths": ["a.txt"]})
            finally:
                console.terminate()
        self.assertEqual((overview["serving"], "+new" in diff), (False, True))
        self.assertFalse((self.project / "a.txt").exists())
