"""The proxy's parser, the name server's, and the kinds of address. Nothing here connects."""

import http.client
import io
import random
import unittest

from chatgpt_codex.commands.network.direct import dns_answer
from chatgpt_codex.commands.network.host_filter import kind_of
from chatgpt_codex.commands.network.request import MAX_HEAD_BYTES, ProxyError, read_body, read_request
from chatgpt_codex.commands.network.servers import Server, from_lsof

REQUESTS = (
    b"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n",
    b"GET http://a.test/x?y HTTP/1.1\r\nHost: b.test\r\nProxy-Authorization: Basic eA==\r\nAccept: */*\r\n\r\n",
    b"POST http://[::1]:81 HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi",
    b"PUT http://a.test/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\nA: b\r\n\r\n",
)
PIECES = (*(bytes([byte]) for byte in b"\r\n\0 \t:@#\\*.%[]09\xff\x85"), b"", b"\r\n", b"Content-Length: 1\r\n")


def mutated(chance, data):
    for _ in range(chance.randrange(4)):
        at = chance.randrange(len(data) + 1)
        data = data[:at] + chance.choice(PIECES) + data[at + chance.randrange(3) :]
    return data


def passed_on(data):
    stream = io.BytesIO(data)
    request = read_request(stream)
    return request, request.head([]) + b"".join(read_body(stream, request.length))


class Parsers(unittest.TestCase):
    def test_whatever_is_passed_on_is_one_request_for_the_checked_host(self):
        chance, accepted = random.Random(1), 0
        for _ in range(6000):
            data = mutated(chance, chance.choice(REQUESTS)) + b"GET http://smuggled.test/ HTTP/1.1\r\n\r\n"
            try:
                request, sent = passed_on(data)
            except ProxyError as error:
                self.assertTrue(str(error).isascii() and str(error).isprintable())
                continue
            self.assertRegex(str(request.host), r"^[\w.:\[\]-]+:\d+\Z")
            if request.method != "CONNECT":
                accepted += 1
                stream = io.BytesIO(sent)
                authority = str(request.host).removesuffix(":80")
                self.assertTrue(stream.readline().split(b" ")[1].startswith(f"http://{authority}/".encode()), data)
                headers = http.client.parse_headers(stream)
                self.assertEqual((headers.get_all("Host"), headers["Proxy-Authorization"]), ([authority], None), data)
                self.assertEqual(passed_on(sent + b"more")[1], sent)
        self.assertGreater(accepted, 1000)

    def test_an_unclear_length_or_a_long_head_is_refused(self):
        for lines, status in (
            (b"Content-Length: 1\r\nContent-Length: 2\r\n", 400),
            (b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n", 400),
            (b"Content-Length: -1\r\n", 400),
            (b"A: b\r\n" * MAX_HEAD_BYTES, 431),
        ):
            with self.assertRaises(ProxyError) as caught:
                passed_on(b"POST http://a.test/ HTTP/1.1\r\n" + lines + b"\r\nhi")
            self.assertEqual(caught.exception.status, status)

    def test_a_query_of_any_shape_is_answered_or_dropped(self):
        chance, query = random.Random(2), b"id\1\0\0\1\0\0\0\0\0\0\2DB\4test\0\0\1\0\1"
        self.assertTrue(dns_answer(query, {"db.test": "127.1.0.1"}.get).endswith(b"\0\4\x7f\1\0\1"))
        for data in (mutated(chance, query) for _ in range(2000)):
            answer = dns_answer(data, {}.get)
            self.assertIn(answer[:4], (b"", data[:2] + b"\x85\x83"))

    def test_each_spelling_of_a_forbidden_address_is_known(self):
        kinds = {
            "own": "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
            "special": "0.0.0.0 :: 169.254.169.254 ::ffff:169.254.1.1 fe80::1%1 224.0.0.1 255.255.255.255 "
            "100.100.100.200 168.63.129.16 fd00:ec2::254 ::127.0.0.1",
            "remote": "10.201.202.203 198.18.0.77 192.0.2.201 2001:db8::1 fd12::1",
        }
        for kind, addresses in kinds.items():
            self.assertEqual({one: kind_of(one) for one in addresses.split()}, dict.fromkeys(addresses.split(), kind))

    def test_the_listing_of_lsof_gives_each_servers_process_group(self):
        found = from_lsof("p12\ng10\nf5\nn*:3000\nf6\nn[::1]:5173\np30\ng30\nf4\nn127.0.0.1:5432\n")
        expected = [Server(3000, "127.0.0.1", 10), Server(5173, "::1", 10), Server(5432, "127.0.0.1", 30)]
        self.assertEqual(list(found), expected)
