"""Every tunnel against its fake: start, crash, hang and a new address."""

import contextlib
import re

from chatgpt_codex.state.home import State
from chatgpt_codex.state.tunnel_status import machine_address
from support import posix_only, wait_until
from support.http_proxy import HttpProxy
from tunnel.world import TUNNEL_ID, WorldCase


class TunnelContract:
    """What holds for every tunnel. `program` and `options` say which."""

    def setUp(self):
        super().setUp()
        self.install(self.program)
        self.env["CONTROL_PLANE_API_KEY"] = "sk-runtime"

    def test_it_outlasts_a_crash_and_a_hang_and_ends_with_the_bridge(self):
        self.serve_tunnel(*self.options)
        self.assertRegex(self.up(), self.address)
        self.set_fake("silent")
        with self.relaunch():
            self.crash_program()
        self.wait_for_output(f"{self.program} ended with code 3")
        self.set_fake("silent", "")
        with self.relaunch():
            self.outwait()
        self.wait_for_output(f"{self.program} gave no address in time")
        self.assertRegex(self.up(), self.address)
        self.dies_in_sleep()
        self.assertNotIn(self.bridge.token, str(self.calls()) + self.bridge.output)
        self.bridge.stop()
        self.programs_end()
        self.assertEqual(self.tunnel_status().status, "off")

    def dies_in_sleep(self):
        self.set_fake("broken", self.calls()[-1]["pid"])
        with self.relaunch():
            wait_until(lambda: self.skip_time("slept") or self.tunnel_status().status == "down")
            self.outwait()
        self.assertRegex(self.up(), self.address)

    def outwait(self):
        """Let time pass until the supervisor gives up on the program."""
        program = self.calls()[-1]
        wait_until(lambda: self.skip_time("waited") or not self.runs(program))

    @contextlib.contextmanager
    def relaunch(self):
        launched = len(self.calls())
        yield
        wait_until(lambda: len(self.calls()) > launched)


class QuickTunnel(TunnelContract, WorldCase):
    program, options, address = "cloudflared", (), r"https://n\d+\.trycloudflare\.com"

    def test_a_new_address_is_saved_and_the_owner_told_to_make_the_plugin_again(self):
        self.serve_tunnel()
        first = self.up()
        self.assertEqual(self.public_url(), first)
        self.assertIn(first, (self.state / "route-health.json").read_text())
        self.wait_for_output("This address is temporary")
        self.wait_for_output(f"with the URL {first}/mcp and OAuth")
        self.assertNotIn("has changed", self.bridge.output)
        self.crash_program()
        self.assertEqual(self.up(besides=first), self.public_url())
        self.wait_for_output(f"The address has changed from {first}. A plugin's URL cannot be edited")

    def test_the_name_is_not_looked_up_or_passed_on_while_dns_learns_it(self):
        self.set_timeouts(dns=600)
        self.serve_tunnel()
        self.wait_for_output(" s to go", times=3)
        self.assertEqual((self.lookups(), self.tunnel_status().status), ([], "starting"))
        self.assertEqual(machine_address(State(self.state)), "")
        self.assertRegex(self.public_url(), self.address)

    def test_a_connected_tunnel_keeps_its_address_when_only_this_machine_cannot_look_it_up(self):
        self.set_timeouts(failing=0, longest_pause=0.05)
        self.set_fake("unlisted")
        self.serve_tunnel()
        self.wait_for_output("This machine cannot look up")
        wait_until(lambda: len(self.lookups()) > 3)
        self.assertEqual(len(self.calls()), 1)

    def test_the_owners_protocol_is_kept_and_a_failure_beside_a_proxy_names_the_way_out(self):
        self.env.update(TUNNEL_TRANSPORT_PROTOCOL="http2", https_proxy=f"http://{HttpProxy(self, {}).address}")
        self.serve_tunnel()
        self.up()
        self.assertEqual((self.world / "protocol").read_text(), "http2")
        self.crash_program()
        self.wait_for_output("an HTTP proxy, which cloudflared never uses")

    def test_a_proxy_setting_that_is_no_url_does_not_end_the_supervision(self):
        self.env["https_proxy"] = "http://[unclosed"
        self.serve_tunnel()
        first = self.up()
        self.crash_program()
        self.assertEqual(self.up(besides=first), self.public_url())

    def test_pauses_double_and_the_address_is_gone_meanwhile(self):
        self.set_timeouts(first_pause=0.51)
        self.serve_tunnel()
        self.up()
        self.set_fake("fail", "429 Too Many Requests")
        self.crash_program()
        self.wait_for_output("429 Too Many Requests")
        self.assertEqual(re.findall(r"starts again in (\d+) s", self.bridge.output)[:2], ["1", "2"])
        self.assertEqual((self.public_url(), self.tunnel_status().status), ("", "down"))

    @posix_only
    def test_the_best_stable_tunnel_is_offered_and_the_address_goes_with_the_bridge(self):
        self.install("ngrok")
        self.install("tailscale")
        self.serve_tunnel()
        self.wait_for_output("For an address that lasts: chatgpt-codex serve --tunnel tailscale")
        self.bridge.stop()
        self.assertEqual(self.public_url(), "")


class NamedTunnel(TunnelContract, WorldCase):
    program, options, address = "cloudflared", ("--domain", "Example.test"), r"https://chatgpt-codex\.example\.test"

    def test_it_is_set_up_once_and_remembered_until_another_domain_is_named(self):
        self.serve_tunnel(*self.options)
        self.up()
        self.bridge.stop()
        self.assertEqual([call["words"][4] for call in self.calls()], ["login", "create", "route", "--metrics"])
        self.serve_tunnel()
        self.wait_for_output("The public address works: https://chatgpt-codex.example.test/mcp")
        self.bridge.stop()
        self.assertEqual(len(self.calls()), 5)
        self.assertNotRegex(self.bridge.output, "DNS|temporary|has changed|Next, connect")
        self.serve_tunnel("--domain", "other.test", "--tunnel", "cloudflare")
        self.wait_for_output("The address has changed from https://chatgpt-codex.example.test")
        self.assertEqual(self.public_url(), "https://chatgpt-codex.other.test")

    def test_a_login_for_another_domain_is_named_and_nothing_is_remembered(self):
        self.set_fake("zone", ".elsewhere.test")
        self.serve_tunnel(*self.options)
        self.wait_for_output("https://dash.cloudflare.com/argotunnel")
        self.wait_for_output("Your Cloudflare login is for another domain than example.test")
        self.assertFalse((self.state / "route.json").exists())


class RenamingTunnelContract(TunnelContract):
    def test_it_is_remembered_and_a_new_name_is_announced(self):
        self.serve_tunnel(*self.options)
        first = self.up()
        self.bridge.stop()
        self.assertEqual(self.public_url(), first)
        self.set_fake("name", "renamed")
        self.serve_tunnel()
        self.wait_for_output(f"The address has changed from {first}")
        self.assertTrue(self.public_url().startswith("https://renamed."))


class TailscaleFunnel(RenamingTunnelContract, WorldCase):
    program, options, address = "tailscale", ("--tunnel", "tailscale"), r"https://laptop\.tail1\.ts\.net$"

    def test_the_link_that_turns_funnel_on_is_shown(self):
        self.set_fake("no-funnel")
        self.serve_tunnel(*self.options)
        self.wait_for_output("https://login.tailscale.com/f/funnel?node=1")
        self.assertEqual(self.public_url(), "")


class Ngrok(RenamingTunnelContract, WorldCase):
    program, options, address = "ngrok", ("--tunnel", "ngrok"), r"https://calm-fox\.ngrok-free\.dev"

    def test_a_domain_is_asked_for_and_the_inspector_and_the_proxy_are_off(self):
        self.env["http_proxy"] = f"http://{HttpProxy(self, {}).address}"
        self.serve_tunnel("--ngrok-domain", "mine.ngrok-free.dev")
        self.assertEqual(self.up(), "https://mine.ngrok-free.dev")
        self.assertIn("--inspect=false", self.calls()[0]["words"])


class OpenTunnel(TunnelContract, WorldCase):
    program, options, address = "opentunnel", ("--tunnel", "opentunnel"), r"https://bridge\.n\d+\.opentunnel\.xyz$"

    def test_its_identity_is_made_once_in_the_state_folder_and_its_own_service_is_removed(self):
        self.serve_tunnel(*self.options)
        address = self.up()
        self.bridge.stop()
        self.serve_tunnel()
        self.wait_for_output(f"The public address works: {address}/mcp")
        self.assertEqual([call["words"][-1] for call in self.calls()], ["up", "down", "serve", "serve"])
        self.assertEqual([path.is_relative_to(self.state) for path in self.home.rglob("tunnel.json")], [True])


class OpenAiTunnel(TunnelContract, WorldCase):
    program, options, address = "tunnel-client", ("--openai-tunnel", TUNNEL_ID), TUNNEL_ID

    def test_the_key_is_kept_and_a_rotated_token_reaches_the_client(self):
        self.serve_tunnel(*self.options)
        self.wait_for_output(f"Tunnel {TUNNEL_ID} and No authentication")
        self.bridge.stop()
        del self.env["CONTROL_PLANE_API_KEY"]
        self.serve_tunnel()
        self.wait_for_output("The OpenAI tunnel is ready")
        self.cli("rotate-token")
        token = self.cli("token").stdout.strip()
        wait_until(lambda: (self.world / "secrets").read_text() == f"sk-runtime Bearer {token}")
        self.assertNotIn("sk-runtime", str(self.calls()))
        self.assertEqual(self.public_url(), "")

    def test_another_tunnel_is_a_new_address(self):
        self.serve_tunnel(*self.options)
        self.up()
        self.bridge.stop()
        self.serve_tunnel("--openai-tunnel", "tunnel_" + "f" * 32)
        self.wait_for_output(f"The address has changed from {TUNNEL_ID}")

    def test_without_a_key_it_says_which_to_set(self):
        del self.env["CONTROL_PLANE_API_KEY"]
        self.serve_tunnel(*self.options)
        self.wait_for_output("Serving on this machine only. Set CONTROL_PLANE_API_KEY")


class SshForward(TunnelContract, WorldCase):
    program, options, address = "ssh", ("--ssh", "me@relay.test"), r"http://127\.0\.0\.1:\d\d+"

    def dies_in_sleep(self):
        """Then ssh ends by itself."""

    def test_each_new_port_on_the_far_host_is_the_machines_address_and_never_the_public_one(self):
        self.serve_tunnel(*self.options)
        first = self.up()
        self.crash_program()
        self.assertEqual(self.up(besides=first), machine_address(State(self.state)))
        self.assertEqual((self.public_url(), self.lookups()), ("", []))
