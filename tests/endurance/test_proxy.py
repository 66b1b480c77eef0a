"""The sandbox's proxy under damaged requests, and the client of the owner's proxy under damaged replies.

Only the test's own server is granted, and the bridge has no name server, so no damage leads anywhere else.
"""

import collections
import contextlib
import json
import socket
import socketserver
import unittest
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from chatgpt_codex.owner_proxy import OwnerProxy, OwnerProxyError
from commands.network.cases import NetworkCase
from endurance.damage import Damaging
from support import wait_until
from support.endurance import report, vitals

REQUESTS = (
    "CONNECT api.test:{} HTTP/1.1\r\nHost: api.test\r\n\r\nearly",
    "GET http://api.test:{}/a?b HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: Basic eA==\r\n\r\n",
    "POST http://api.test:{} HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi",
    "PUT http://api.test:{}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\nA: b\r\n\r\n",
    "\5\1\0\5\1\0\3\x08api.test{}",
)
SEND = """
import collections, contextlib, json, os, socket
statuses = collections.Counter()
for line in open("requests"):
    with socket.create_connection(("127.0.0.1", int(os.environ["HTTP_PROXY"].rpartition(":")[2])), 20) as proxy:
        answer = b""
        with contextlib.suppress(OSError):
            proxy.sendall(bytes.fromhex(line))
            proxy.shutdown(socket.SHUT_WR)
        with contextlib.suppress(ConnectionError):
            answer = proxy.makefile("rb").read()
    statuses[answer[9:12].decode()] += 1
print(json.dumps(statuses))
"""
REPLIES = {
    "http": [b"HTTP/1.1 200 Connection established\r\nVia: a\r\n\r\n"],
    "socks5": [b"\5\0\5\0\0\1" + bytes(6), b"\5\2\1\0\5\0\0\3\4host\0\x50", b"\5\0\5\0\0\4" + bytes(18)],
}


class Counting(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.seen.append(self.client_address)
        with contextlib.suppress(OSError):
            self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserved")
            while self.request.recv(1 << 16):
                pass


class ProxyTest(Damaging, NetworkCase):
    def test_each_request_ends_and_only_the_granted_server_is_reached(self):
        self.use_own_names()
        site, private = self.start_server(Counting), self.start_server(Counting)
        self.cli("authorize", "--host", f"localhost:{site.port}", f"api.test:{site.port}")
        fetch = f"curl -fsS http://api.test:{site.port}/"
        samples = [request.format(server.port).encode() for request in REQUESTS for server in (site, site, private)]
        self.write({"requests": "".join(data.hex() + "\n" for data in self.damaged(*samples))})
        self.assertEqual(self.output(fetch), "served")
        before, job = vitals(self.bridge), self.run_command(self.python(SEND))
        while job["running"]:
            job = self.call("read_job", job_id=job["job_id"])
        self.assertEqual(job["exit_code"], 0, job["output"])
        statuses = json.loads(job["output"])
        report(f"statuses: {statuses}")
        # 502 is for a port of the sandbox's own localhost. A client that stops sending may get no answer.
        self.assertEqual(set(statuses) - {"", "502"}, {"200", "400", "403"})
        self.assertEqual((self.output(fetch), private.seen), ("served", []))
        wait_until(lambda: all(vitals(self.bridge)[name] <= before[name] + 6 for name in ("threads", "descriptors")))


class OwnerProxyTest(Damaging, unittest.TestCase):
    def test_any_reply_gives_a_connection_or_an_error_without_the_password(self):
        def answer(reply):
            with server.accept()[0] as peer, contextlib.suppress(OSError):
                peer.sendall(reply)
                peer.shutdown(socket.SHUT_WR)
                while peer.recv(1 << 16):
                    pass

        with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
            for scheme, replies in REPLIES.items():
                proxy = OwnerProxy(urlsplit(f"{scheme}://ada:hunter2@127.0.0.1:{server.getsockname()[1]}"))
                outcomes = collections.Counter()
                for reply in self.damaged(*replies):
                    pool.submit(answer, reply)
                    try:
                        proxy.tunnel("far.test", 443, 20).close()
                        outcomes["connected"] += 1
                    except OwnerProxyError as error:
                        outcomes[str(error)] += 1
                self.assertEqual(set(outcomes), {"connected", "The owner's proxy did not connect to far.test:443"})
