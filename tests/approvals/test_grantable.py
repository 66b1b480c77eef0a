"""Permissions that expire, what may be asked for, and what a command's result is offered."""

import contextlib
import os
import random
from unittest import mock

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state import channel, permissions, workspaces
from chatgpt_codex.state.grantable import grantable
from chatgpt_codex.state.home import State
from chatgpt_codex.state.hosts import parse_host
from chatgpt_codex.state.programs import find_program, trusted_path
from chatgpt_codex.state.requests import Asker, Requests, offer
from support import ROOT, ScratchCase, posix_only, write_tree


class StateCase(ScratchCase):
    def setUp(self):
        super().setUp()
        patch = mock.patch.dict(os.environ, self.env)
        patch.start()
        self.addCleanup(patch.stop)
        self.shared = State(self.state)
        self.addCleanup(self.shared.store.close)
        self.addCleanup(self.shared.audit_log.flush)
        workspaces.add(self.shared, self.project)
        channel.ensure_token(self.shared)

    def allowed(self, workspace="project"):
        return self.shared.permissions.read().of(workspace)

    def assert_refused(self, kind, value, reason):
        with self.subTest(kind=kind, value=value), self.assertRaisesRegex(BridgeError, reason):
            grantable(self.shared, kind, str(value))


class PermissionsTest(StateCase):
    def test_a_grant_for_a_while_holds_in_its_workspace_until_its_time(self):
        permissions.authorize_for(self.shared.permissions, 3600, "project", "packages")
        permissions.authorize_for(self.shared.permissions, 3600, "project", "hosts", "localhost:5432")
        self.assertEqual((self.allowed().packages, self.allowed().hosts), (True, ("localhost:5432",)))
        self.assertEqual(self.allowed("other"), permissions.Allowed())
        end = max(grant.expires_at for grant in self.shared.permissions.read().timed)
        with mock.patch("time.time", return_value=end):
            self.assertEqual(self.allowed(), permissions.Allowed())

    def test_deny_remove_and_reset_end_it_early(self):
        for name, entry, options in (
            ("network", "", ["--deny", "network"]),
            ("hosts", "example.com", ["--remove", "example.com"]),
            ("secrets", "/.env", ["--workspace", "project", "--reset"]),
        ):
            permissions.authorize_for(self.shared.permissions, 3600, "project", name, entry)
            self.assertIn(f"{entry or name} is allowed in project until", self.cli("authorize").stdout)
            self.cli("authorize", *options)
            self.assertEqual(self.allowed(), permissions.Allowed())

    def test_authorize_takes_packages_and_hosts_and_explains_each_switch(self):
        shown = self.cli_json("authorize", "--allow", "packages", "--host", "API.example.com.", "127.0.0.1:5432")
        self.assertEqual((shown["packages"], shown["hosts"]), (True, ["api.example.com", "localhost:5432"]))
        self.assertIn("is not HOST", self.cli("authorize", "--host", "https://example.com", expect=1).stderr)
        self.assertEqual(self.cli_json("authorize", "--remove", "localhost:5432")["hosts"], ["api.example.com"])
        self.assertIn("on no list", self.cli("authorize", "--remove", "other.example", expect=1).stderr)
        explained = self.cli("authorize", "--help").stdout
        for name in permissions.SWITCHES:
            self.assertRegex(explained, rf"\n  {name.replace('_', '-')}  +\S")


class HostTest(StateCase):
    def test_a_host_has_one_spelling(self):
        for given, spelled in (
            ("[::1]:5432", "localhost:5432"),
            ("[::ffff:127.0.0.9]:1", "localhost:1"),
            ("db.localhost:1", "localhost:1"),
            ("[2001:DB8:0::1]:8", "[2001:db8::1]:8"),
            ("Bücher.example", "xn--bcher-kva.example"),
        ):
            self.assertEqual(str(parse_host(given)), spelled)

    def test_an_entry_admits_its_own_name_and_ports(self):
        entries = ("a.example", "b.example:8080", "*.c.example", "not a host")
        admitted = ("a.example:443", "a.example", "b.example:8080", "x.y.c.example:80")
        others = ("a.example:22", "x.a.example", "b.example", "c.example", "abc.example")
        self.assertEqual(tuple(text for text in admitted + others if parse_host(text).is_among(entries)), admitted)

    def test_any_text_is_refused_or_spelled_in_a_way_that_reads_back(self):
        chance = random.Random(15)
        parts = ["a", "1", ".", ":", "[", "]", "::1", "*.", "é", "\u3002", "\uff1a", "localhost", "127.0.0.1", "0x7f"]
        for _ in range(3000):
            with contextlib.suppress(BridgeError):
                host = parse_host("".join(chance.choices(parts, k=chance.randint(1, 5))))
                self.assertTrue(str(host).isascii() and host.is_among([str(host)]), host)

    def test_the_bridge_its_console_and_wide_or_odd_hosts_cannot_be_asked_for(self):
        self.shared.console_path.write_text('{"port": 4001}')
        channel.set_public_url(self.shared, "https://bridge.example.com")
        for value in ("localhost:8766", "[::1]:4001", "192.168.1.2:8766", "bridge.example.com"):
            self.assert_refused("host", value, "the bridge or its console")
        channel.set_public_url(self.shared, "http://bridge.example.com")
        self.assert_refused("host", "bridge.example.com:80", "the bridge or its console")
        for value in ("0.0.0.0:1", "[fe80::1]", "224.0.0.1"):
            self.assert_refused("host", value, "reserved address")
        for value in ("2130706433:1", "0x7f.1:1", "a@b.example", "a.example/x", "a.example:0"):
            self.assert_refused("host", value, "is not HOST")
        self.assert_refused("host", "*.example.com", "many hosts")
        self.assert_refused("host", "localhost", "one port")
        self.assert_refused("host", "a\u202e.example", "invisible")


class PathTest(StateCase):
    def test_a_secret_is_one_path_in_the_workspace(self):
        self.assertEqual(grantable(self.shared, "secret", "./api//.env"), "api/.env")
        for value in (".", "*", "/etc/passwd", "../.env", "{.env,id_rsa}", "\uff0a\uff0a/\uff0a.pem"):
            self.assert_refused("secret", value, "one secret file")

    @posix_only
    def test_folders_that_would_undo_the_sandbox_cannot_be_asked_for(self):
        write_tree(self.home, {"dotfiles/bashrc": "", "tools/bin/x": "", "data/x": ""})
        (self.home / ".bashrc").symlink_to("dotfiles/bashrc")
        write_tree(self.home, {"synced/settings/gh/hosts.yml": ""})
        (self.home / ".settings").symlink_to("synced/settings")
        (self.project / "link").symlink_to(self.state)
        os.environ["PATH"] += f":{self.home}/tools/bin"
        for kind in ("folder", "workspace"):
            for value in ("/", "~", "~/data/..", self.scratch, "/home/someone"):
                self.assert_refused(kind, value, "whole disk")
            for value in (self.state, self.state / "jobs", self.project / "link"):
                self.assert_refused(kind, value, "own state")
            for value in ("~/.ssh", "~/.config/chromium", "~/Library/Keychains", "~/dotfiles", "~/data/.git/hooks"):
                self.assert_refused(kind, value, "settings and keys")
            self.assert_refused(kind, "~/.settings/gh", "settings and keys")
            for value in ("/etc/ssh", "/var/run/user", "/proc/1"):
                self.assert_refused(kind, value, "belongs to the system")
            for value in ("code/todo", "//server/share"):
                self.assert_refused(kind, value, "whole path")
            self.assertEqual(grantable(self.shared, kind, "~/data/"), str(self.home / "data"))
        for value in ("~/tools", "/usr/local/src", ROOT / "chatgpt_codex/state"):
            self.assert_refused("workspace", value, "cannot be granted")
        self.assert_refused("workspace", self.project / "sub", "already shared")
        self.assert_refused("folder", "~/missing", "does not exist")
        self.assertEqual(grantable(self.shared, "workspace", "~/code/todo"), str(self.home / "code/todo"))


class ProgramsTest(StateCase):
    @posix_only
    def test_none_is_taken_from_a_workspace_however_the_config_leads_to_it(self):
        planted = self.home / "moved/.venv/bin/helper"
        write_tree(self.home, {"moved/.venv/bin/helper": ""})
        planted.chmod(0o755)
        (self.home / "link").symlink_to("moved")
        os.environ["PATH"] = str(planted.parent)
        self.assertEqual(find_program(self.shared, "helper"), str(planted))
        for folder in (str(self.home / "link"), "~/moved"):
            self.shared.config.update(workspaces={"project": folder})
            self.assertIsNone(find_program(self.shared, "helper"), folder)
            self.assertEqual(trusted_path(self.shared), [])


class OfferTest(StateCase):
    asker = Asker("project", "owner", "Test")

    def test_what_was_held_back_gets_one_link_however_often_it_is_offered(self):
        held_back = [("host", "localhost:8766"), ("packages", "pypi.org"), ("secret", ".env")]
        first = offer(self.shared, self.asker, held_back)
        self.assertEqual(offer(self.shared, self.asker, held_back), first)
        packages, secret = Requests(self.shared).pending()
        self.assertEqual(first.approval_url, f"http://127.0.0.1:8766/approve?id={packages.id}")
        self.assertRegex(" ".join(first.notes), "cannot be granted.*back `packages`.*`secret` .env.*approval_url")
        Requests(self.shared).advance(secret, "denied", 60)
        permissions.authorize(self.shared.permissions, None, {"packages": True})
        later = offer(self.shared, self.asker, held_back[1:])
        self.assertEqual(later.approval_url, "")
        self.assertRegex(" ".join(later.notes), "has since allowed `packages`.*has refused")

    def test_one_client_cannot_fill_the_list_or_ask_without_end(self):
        requests = Requests(self.shared)
        for number in range(10):
            requests.open(self.asker, "host", f"h{number}.example")
        self.assertIn("Too many", offer(self.shared, self.asker, [("network", "")]).notes[0])
        self.assertTrue(offer(self.shared, self.asker._replace(credential="other"), [("network", "")]).approval_url)
        requests.withdraw("owner")
        for _ in range(50):
            requests.advance(requests.open(self.asker, "network", ""), "expired")
        self.assertIn("an hour", offer(self.shared, self.asker, [("network", "")]).notes[0])
