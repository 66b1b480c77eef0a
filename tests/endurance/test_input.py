"""Our own parsers under damaged input, and every stated limit under a memory cap."""

import json
import socket
from urllib.parse import urlencode

from endurance.damage import Damaging
from support import BridgeCase, need_program
from support.approvals import Asking
from support.endurance import envelope, linux_only, report, update, vitals
from support.oauth import OAuthClient

MEGABYTE = 1 << 20
UNIFIED = (
    'diff --git "a/a.txt" "b/b\\303\\251.txt"\nold mode 100644\nnew mode 100755\nrename from a.txt\nrename to b.txt\n'
)
UNIFIED += "--- a/a.txt\n+++ b/b.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n\\ No newline at end of file\n"
CODEX = envelope(
    update("a.txt", "two", "2"), "*** End of File\n", "*** Add File: d/new\n+x\n", "*** Delete File: gone\n"
)
IGNORE = b"*.log\n!keep.log\n/build/\n**/a/**/b\n[a-c][[:digit:]]?\n\\#x\\ \nd/*\n"


class FuzzTest(Damaging, Asking, BridgeCase):
    def send(self, data):
        """The connection must end by itself, and never with a 5xx."""
        with socket.create_connection(("127.0.0.1", self.bridge.port), timeout=45) as connection:
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as stream:
                answer = stream.read()
        self.assertNotIn(b"HTTP/1.1 5", answer, data)
        return answer

    def request(self, path, body, *headers, method=b"POST"):
        head = [
            b"%s %s HTTP/1.1" % (method, path),
            b"Host: localhost",
            b"Authorization: Bearer " + self.bridge.token.encode(),
        ]
        return b"\r\n".join([*head, *(headers or [b"Content-Length: %d" % len(body)]), b"", body])

    def test_http_and_chunked_bodies(self):
        chunks = b'5;a=b\r\n{"pat\r\n7\r\nh":"."}\r\n0\r\nX: y\r\n\r\n'
        for data in self.damaged(
            self.request(b"/list_files", chunks, b"Transfer-Encoding: chunked", b"Origin: http://localhost")
        ):
            self.send(data)

    def test_json_rpc(self):
        meta = {"openai/session": "chat", "io.modelcontextprotocol/clientCapabilities": {}}
        params = {"name": "read_file", "arguments": {"path": "a", "start_line": 1, "encoding": "gbk"}, "_meta": meta}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        self.write({"a": "text\n"})
        for data in self.damaged(json.dumps(message).encode(), json.dumps([message]).encode()):
            self.send(self.request(b"/mcp", data) + self.request(b"/mcp", json.dumps(self.scrambled(message)).encode()))

    def test_patches(self):
        for data in self.damaged(CODEX.encode(), UNIFIED.encode()):
            self.write({"a.txt": "one\ntwo\n", "gone": ""})
            answer = self.bridge.request("/apply_patch", {"patch": data.decode(errors="replace")})
            self.assertLess(answer.status, 500, data)
            if answer.status != 200:
                self.assertEqual((self.read("a.txt"), self.read("gone")), (b"one\ntwo\n", b""), data)
            elif answer.json()["changed_files"]:
                self.call("undo_changes")

    def test_ignore_rules_and_patterns(self):
        self.write(dict.fromkeys(["x.log", "keep.log", "a/c/b", "b1x", "#x ", "d/e", "a" * 200], ""))
        for data in self.damaged(IGNORE):
            self.write({".gitignore": data})
            self.call("list_files", recursive=True)
            pattern = self.random.choice(data.split(b"\n")).decode(errors="replace")
            self.assertLess(self.bridge.request("/list_files", {"pattern": pattern}).status, 500, data)

    def test_oauth_forms(self):
        client = OAuthClient(self.bridge)
        tokens = client.sign_in(self.cli_json("pair")["code"])
        query = client.page_url().partition("?")[2].encode()
        form = {
            "grant_type": "refresh_token",
            "refresh_token": tokens["refresh_token"],
            "client_id": client.id,
            "scope": "read",
        }
        registration = {"client_name": "A", "redirect_uris": ["http://127.0.0.1/a", "https://client.example/b?c=d"]}
        samples = zip(
            self.damaged(query), self.damaged(urlencode(form).encode()), self.damaged(json.dumps(registration).encode())
        )
        for number, (page, token, register) in enumerate(samples):
            for path, body in [
                (b"authorize?" + page, b"code=" + token[:12]),
                (b"token", token),
                (b"revoke", token[13:]),
                (b"register", register),
            ]:
                headers = b"Content-Length: %d" % len(body), b"X-Forwarded-For: source %d" % number
                self.send(
                    self.request(b"/oauth/" + path, body, b"Content-Type: application/x-www-form-urlencoded", *headers)
                )

    def test_no_approval_form_decides_without_the_cookie_and_the_token_of_its_page(self):
        phone = self.paired()
        waiting, denied = (self.ask("host", host)["approval_url"] for host in ("waiting.test", "denied.test"))
        own, other = ({**phone.fields(url), "choice": "always"} for url in (waiting, denied))
        phone.submit(denied, choice="deny")
        [(name, secret)] = phone.cookies.items()

        def parts(url, cookie, form):
            head = f"Cookie: a=b; {name}={cookie}\r\nOrigin: {self.bridge.url}\r\nAccept-Language: zh-CN,en;q=0.5"
            return "\1".join([url.removeprefix(self.bridge.url), head, urlencode(form)]).encode()

        def submit(data, method=b"POST"):
            path, head, body = [*data.split(b"\1"), b"", b""][:3]
            return self.send(self.request(path, body, b"Content-Length: %d" % len(body), head, method=method))

        for data in self.damaged(
            parts(waiting, secret, other),
            parts(waiting, secret[::-1], own),
            parts(denied, secret, other),
            parts(waiting, "", {"code": "ABCDE-FGHJK", "nonce": "n", "key": "k"}),
        ):
            shown = submit(data) + submit(data, b"GET")
            self.assertNotIn(b"set-cookie", shown.lower(), data)
            self.assertTrue(secret.encode() in data or b"waiting.test" not in shown, data)
        self.assertEqual([request["value"] for request in self.cli_json("requests")["requests"]], ["waiting.test"])
        self.assertIn(b"HTTP/1.1 303", submit(parts(waiting, secret, own)))
        states = [self.ask("host", host)["state"] for host in ("waiting.test", "denied.test")]
        self.assertEqual(states, ["approved", "denied"])


@linux_only
class LimitTest(BridgeCase):
    def test_input_past_each_limit_is_refused_under_a_memory_cap(self):
        self.wrapper = [need_program("prlimit"), f"--data={400 * MEGABYTE}"]
        with open(self.project / "huge.txt", "wb") as file:
            file.write(b"line\n" * 2000)
            file.truncate(1024 * MEGABYTE)
        nested = []
        for _ in range(200):
            nested = [nested]
        huge = "x" * 15 * MEGABYTE
        for path, payload in [
            ("/write_file", {"path": "a", "content": "x" * 17 * MEGABYTE}),
            ("/read_file", {"files": nested}),
            ("/read_file", {"path": huge}),
            ("/read_file", {"files": [{"path": "a"}] * 100_000}),
            ("/read_file", {"path": "huge.txt", huge: 1}),
            ("/apply_patch", {"patch": envelope(update("huge.txt", "line", "other"))}),
            ("/list_files", {"pattern": "{a,b}" * 40}),
            ("/list_files", {"pattern": huge}),
            ("/search_text", {"query": huge}),
            ("/search_text", {"queries": ["a"] * 100_000}),
            ("/search_text", {"query": "(" * 400 + ")" * 399, "regex": True}),
            ("/exec_command", {"command": "echo " + "$(" * 5000 + ")" * 5000}),
            ("/exec_command", {"command": "echo " + huge}),
            ("/mcp", [{"jsonrpc": "2.0", "id": 1, "method": "ping"}] * 100_000),
            ("/oauth/register", {"client_name": huge}),
        ]:
            with self.subTest(path=path, payload=json.dumps(payload)[:60]):
                answer = self.bridge.request(path, payload)
                self.assertTrue(400 <= answer.status < 500, answer.body[:300])
                self.assertLess(len(answer.body), 28_000)
        report(f"peak memory {vitals(self.bridge)['peak']} MB")
        self.assertIn("line", self.text("read_file", path="huge.txt", end_line=1))
