"""Cloudflare's two tunnels: the quick one, and a named one at `chatgpt-codex.<domain>`."""

from __future__ import annotations

import os
import re
import secrets
import sys
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.files import write_private
from chatgpt_codex.state.json_file import JsonFile
from chatgpt_codex.tunnel import probe
from chatgpt_codex.tunnel.base import Announce, RunProgram, Tunnel, TunnelOption, TunnelProcess, free_address
from chatgpt_codex.tunnel.settings import load_settings

# Left alone, a stop takes half a minute.
_ENVIRONMENT = {"TUNNEL_GRACE_PERIOD": "1s", "TUNNEL_LOGLEVEL": "info"}
# Where UDP is blocked, fall back from QUIC at the second failed dial, not minutes later at the ninth. As an option on
# the command line, this would stop a version that does not know it.
_CONFIG = b'{"max-edge-addr-retries": 1}\n'


def _login_certificate() -> Path:
    return Path.home() / ".cloudflared" / "cert.pem"


class _Cloudflared(Tunnel):
    program = "cloudflared"
    installable = True
    _metrics = ""

    def other_paths(self) -> list[Path]:
        return [self.state.home / "bin" / ("cloudflared.exe" if sys.platform == "win32" else "cloudflared")]

    def prepare(self, announce: Announce, run: RunProgram) -> None:
        if self.find() is None and self.state.permissions.read().shared.install:
            from chatgpt_codex.tunnel.download import install_cloudflared

            announce(phrase("tunnel.installing"))
            install_cloudflared(path := self.other_paths()[0])
            announce(phrase("tunnel.installed", path=path))
        self.require()
        # Ingress rules in the owner's own config file would override `--url`.
        write_private(self._config_file, _CONFIG)

    def advice(self, reason: str) -> str:
        from chatgpt_codex.owner_proxy import OwnerProxyError, proxy_for

        try:
            return phrase("tunnel.ignores_proxy") if proxy_for("api.trycloudflare.com") else ""
        except OwnerProxyError:
            return ""

    def worth_keeping(self, failure: BridgeError) -> bool:
        """When this machine cannot reach the address but the tunnel is connected, others probably can."""
        try:
            return failure.code != "health" and probe.fetch(f"http://{self._metrics}/ready").status == 200
        except BridgeError:
            return False

    @property
    def _config_file(self) -> Path:
        return self.folder / "cloudflared.yml"

    def _command(self, *words: str) -> TunnelProcess:
        # Left alone, a quick tunnel insists on QUIC, which many networks block.
        protocol = {"TUNNEL_TRANSPORT_PROTOCOL": os.environ.get("TUNNEL_TRANSPORT_PROTOCOL") or "auto"}
        argv = [self.require(), "tunnel", "--config", str(self._config_file), "--no-autoupdate", *words]
        return TunnelProcess(argv, {**_ENVIRONMENT, **protocol})

    def _serving(self, *words: str) -> TunnelProcess:
        self._metrics = free_address()
        return self._command("--metrics", self._metrics, *words)


class QuickTunnel(_Cloudflared):
    """A random `trycloudflare.com` address, which needs no account and ends with its program."""

    temporary = True

    def process(self) -> TunnelProcess:
        return self._serving("--url", self.local_url)

    def address_in(self, line: str) -> str:
        found = re.search(r"https://(?!api\.)[a-z0-9-]+\.trycloudflare\.com", line)
        # Errors quote the URLs of requests, which anyone can choose.
        return found[0] if found and " ERR " not in line else ""


class NamedTunnel(_Cloudflared):
    """A tunnel in the owner's Cloudflare account, which the first run creates."""

    option = TunnelOption("--domain")
    offer = "tunnel.offer_cloudflare"
    prompt_pattern = r"https://dash\.(?:fed\.)?cloudflare\.com/"

    def worth_offering(self) -> bool:
        return _login_certificate().exists()

    def prepare(self, announce: Announce, run: RunProgram) -> None:
        super().prepare(announce, run)
        if load_settings(self.state).choice == self.choice and self._credentials.exists():
            return
        if not _login_certificate().exists():
            announce(phrase("tunnel.cloudflare_login", domain=self.choice.target))
            run(self._command("login"))
        if not self._credentials.exists():
            # A name of its own: two machines on one tunnel would each get half of the calls.
            name = "chatgpt-codex-" + secrets.token_hex(4)
            run(self._command("create", "--credentials-file", str(self._credentials), name))
        outcome = run(self._command("route", "dns", self._tunnel_id(), self._host))
        # With a login for another zone, Cloudflare appends that zone to the name and reports success.
        if self._host + "." in outcome:
            message = phrase("tunnel.wrong_zone", domain=self.choice.target, file=_login_certificate(), output=outcome)
            raise BridgeError("route_failed", message)

    def process(self) -> TunnelProcess:
        credentials = str(self._credentials)
        return self._serving("run", "--credentials-file", credentials, "--url", self.local_url, self._tunnel_id())

    def address_in(self, line: str) -> str:
        return f"https://{self._host}" if "Registered tunnel connection" in line else ""

    @property
    def _host(self) -> str:
        return "chatgpt-codex." + self.choice.target

    @property
    def _credentials(self) -> Path:
        return self.folder / f"{self._host}.json"

    def _tunnel_id(self) -> str:
        return JsonFile(self._credentials, lambda fields: fields.text("TunnelID")).read()
