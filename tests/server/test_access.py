import json
import stat
from concurrent.futures import ThreadPoolExecutor

from chatgpt_codex import http_client
from chatgpt_codex.state import channel
from chatgpt_codex.state.home import State
from support import BridgeCase, posix_only, wait_until


class AccessTest(BridgeCase):
    def status(self, **settings):
        return self.bridge.request("/list_files", {}, **settings).status

    def test_open_routes_reveal_no_path_token_or_workspace(self):
        self.project = self.scratch / "moonshot"
        self.project.mkdir()
        for path in ("/health", "/openapi.json", "/privacy"):
            answer = self.bridge.request(path, token="")
            self.assertEqual(answer.status, 200)
            for secret in ("moonshot", self.scratch.name, self.bridge.token):
                self.assertNotIn(secret.encode(), answer.body)

    def test_everything_else_needs_the_token(self):
        for path in ("/mcp", "/mcp/call", "/list_files", "/no_such_tool", f"/list_files?token={self.bridge.token}"):
            for token in ("", "wrong", "caf\xe9", self.bridge.token[:-1]):
                answer = self.bridge.request(path, {}, token=token)
                self.assertEqual(answer.status, 401)
                self.assertIn("resource_metadata=", answer.headers["www-authenticate"])
        self.assertNotIn(self.bridge.token, self.bridge.output)

    def test_failed_logins_are_limited_but_never_lock_the_owner_out(self):
        self.assertEqual([self.status(token="wrong") for _ in range(22)], [401] * 20 + [429] * 2)
        self.assertEqual(self.status(), 200)
        self.assertEqual(self.status(token=""), 401)

    def test_a_foreign_host_or_origin_is_refused_even_with_the_token(self):
        for headers in [
            {"Host": "evil.example"},
            {"Host": "localhost.evil.example"},
            {"Host": "evil.example@localhost"},
            {"Origin": "https://evil.example"},
            {"Origin": "null"},
            {"Origin": "https://chatgpt.com.evil.example"},
        ]:
            self.assertEqual(self.status(headers=headers), 403, headers)

    def test_the_public_host_is_accepted_once_it_is_registered(self):
        public = {"Host": "bridge.example", "Origin": "https://bridge.example"}
        self.assertEqual(self.status(headers=public), 403)
        self.cli("channel", "register", "--workspace", self.project, "--public-base-url", "https://bridge.example/")
        self.assertEqual(self.status(headers=public), 200)
        self.assertEqual(self.bridge.request("/openapi.json").json()["servers"], [{"url": "https://bridge.example"}])

    def test_a_browser_client_can_read_the_challenge(self):
        answer = self.bridge.request("/mcp", {}, {"Origin": "http://localhost:6274"}, token="")
        self.assertEqual(answer.headers["access-control-allow-origin"], "http://localhost:6274")
        self.assertEqual(answer.headers["access-control-expose-headers"], "WWW-Authenticate")

    def test_rotating_revoking_and_renewing_act_at_once(self):
        self.assertEqual(self.status(), 200)
        rotated = self.cli("rotate-token").stdout
        self.assertEqual(self.status(), 401)
        self.bridge.token = self.cli("token").stdout.strip()
        self.assertNotIn(self.bridge.token, rotated)
        self.assertEqual(self.status(), 200)
        self.cli("channel", "revoke")
        self.assertIn("channel renew", self.refused("access_revoked", "list_files"))
        self.cli("channel", "renew", "--ttl-minutes", "0.001")
        wait_until(lambda: self.cli_json("channel", "status")["access"] == "expired")
        self.assertEqual(self.status(), 403)
        self.cli("channel", "renew")
        self.assertEqual(self.status(), 200)

    def test_a_revoked_channel_stays_revoked_through_a_restart(self):
        self.serve().stop()
        self.cli("channel", "revoke")
        self.serve("--ttl-minutes", "5")
        self.refused("access_revoked", "list_files")

    def test_permissions_are_enforced_live(self):
        self.serve("--read-only")
        self.assertIn("--allow write", self.refused("permission_denied", "write_file", path="a", content="x"))
        self.refused("permission_denied", "exec_command", command="echo hi")
        self.assertEqual(self.call("switch_workspace", name="project")["workspace"], "project")
        self.cli("authorize", "--workspace", "project", "--allow", "write", "--deny", "execute")
        self.call("write_file", path="a", content="x")
        self.assertIn("--allow execute", self.refused("permission_denied", "exec_command", command="echo hi"))
        self.cli("authorize", "--deny", "write")
        self.refused("permission_denied", "undo_changes")
        self.assertEqual(self.read("a"), b"x")

    def test_a_second_serve_makes_the_running_bridge_read_only(self):
        self.serve()
        self.assertIn("already running", self.cli("serve", expect=1).stderr)
        self.cli("serve", "--read-only")
        self.refused("permission_denied", "write_file", path="a", content="x")


class LiveConfigTest(BridgeCase):
    def setUp(self):
        super().setUp()
        self.serve()
        self.config = self.state / "config.json"
        self.saved = self.config.read_text()

    def test_a_config_as_editors_save_it_works(self):
        for encoding in ("utf-8-sig", "utf-16"):
            self.config.write_bytes(self.saved.replace("\n", "\r\n").encode(encoding))
            self.assertEqual(self.call("list_files")["workspace"], "project")

    def test_a_broken_config_shuts_everyone_out_and_names_the_line(self):
        port_line = self.saved[: self.saved.index('"port"')].count("\n") + 1
        for text, expected in [
            ('{\n"token": "x",\n oops}', "line 3"),
            (self.saved.replace(f'"port": {self.bridge.port}', '"port": "80"'), f'line {port_line}: "port" must be'),
            (self.saved.replace('"version": 1', '"version": 2'), "newer"),
            (json.dumps({**json.loads(self.saved), "workspaces": {"project": None}}), '"project" must be the path'),
            ("", "line 1"),
        ]:
            self.config.write_text(text)
            self.assertIn(expected, self.refused("config_invalid", "list_files"))
            self.assertIn(expected, self.cli("channel", "renew", expect=1).stderr)
            self.assertEqual(self.config.read_text(), text)

    def test_the_token_dies_with_a_deleted_config(self):
        self.config.unlink()
        self.refused("access_unconfigured", "list_files")
        self.assertEqual(self.bridge.request("/list_files", {}, token="").status, 403)

    def test_broken_permissions_allow_nothing(self):
        (self.state / "permissions.json").write_text('{"all": {"write": "no"}}')
        self.assertIn("permissions.json", self.refused("config_invalid", "write_file", path="a", content="x"))

    @posix_only
    def test_the_state_is_private(self):
        self.call("write_file", path="a", content="x")
        self.cli("authorize", "--allow", "network")
        for path in (self.state, *self.state.rglob("*")):
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o077, 0, path)

    def test_concurrent_writers_lose_no_change(self):
        for number in range(6):
            (self.scratch / f"w{number}").mkdir()
        commands = [("workspace", "add", f"w{n}", self.scratch / f"w{n}") for n in range(6)] + [("channel", "revoke")]
        with ThreadPoolExecutor(7) as pool:
            list(pool.map(lambda command: self.cli(*command), commands))
        saved = json.loads(self.config.read_text())
        self.assertEqual((len(saved["workspaces"]), saved["revoked"]), (7, True))

    def test_fifty_clients_see_no_failure_while_the_config_is_rewritten(self):
        self.write({"a.txt": "hello\n"})
        headers = {"Authorization": f"Bearer {self.bridge.token}"}

        def client(_):
            connection = http_client.connect(self.bridge.url, 60)
            statuses = [
                http_client.exchange(connection, "/read_file", {"path": "a.txt"}, headers).status for _ in range(120)
            ]
            connection.close()
            return statuses

        with ThreadPoolExecutor(50) as pool:
            clients, minutes = [pool.submit(client, number) for number in range(50)], 10
            while not all(future.done() for future in clients):
                minutes += 1
                channel.renew(State(self.state), minutes)
        self.assertEqual([status for future in clients for status in future.result()], [200] * 6000)
