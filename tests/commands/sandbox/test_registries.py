"""What `packages` admits, by real package managers whose mirrors are the test's own servers."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from support import ScratchCase, need_module, posix_only, write_tree
from support.mirror import Mirror, install_only
from support.tls import TlsProxy

ASK = """
import json, sys
from chatgpt_codex.commands.sandbox.toolchains.registries import is_package_host
from chatgpt_codex.state.home import State
state = State()
print(json.dumps([is_package_host(state, host, port) for host, port in json.loads(sys.argv[1])]))
"""
# The bridge then calls the second address as it would any other site.
ASK_AND_CALL = """
from chatgpt_codex import http_client
try:
    http_client.request(sys.argv[2])
except OSError as error:
    print(type(error).__name__)
"""
# No name server is asked. One name leads to the owner's machine, and the others resolve only behind their proxy.
OWN_NAMES = """
import socket
real = socket.getaddrinfo
def look_up(host, *rest, **more):
    if host not in ("127.0.0.1", "intranet.test"):
        raise socket.gaierror
    return real("127.0.0.1", *rest, **more)
socket.getaddrinfo = look_up
"""


@posix_only
class Registries(ScratchCase):
    def setUp(self):
        super().setUp()
        self.cli("workspace", "add", "project", self.project)
        self.index, self.files, self.storage, self.other = (Mirror(self) for _ in range(4))

    def admitted(self, *servers):
        asked = [server if isinstance(server, tuple) else ("127.0.0.1", server.port) for server in servers]
        return json.loads(self.run_python(ASK, json.dumps(asked)))

    def run_python(self, *arguments):
        command = [sys.executable, "-c", *arguments]
        done = subprocess.run(command, env=self.env, cwd=self.project, capture_output=True, text=True)
        self.assertEqual(done.stderr, "")
        return done.stdout

    def use_npm(self):
        install_only(self, "npm", "node")
        write_tree(self.home, {".npmrc": f"registry={self.index.url}/npm/\n"})

    def test_pips_mirror_is_admitted_with_the_hosts_that_its_files_come_from(self):
        need_module("pip")
        install_only(self, "pip")
        url = self.index.url.replace("://", "://ada:hunter2@")
        write_tree(self.home, {".config/pip/pip.conf": f"[global]\nindex-url = {url}/simple\n"})
        self.index.pages["/simple/pip/"] = f'<a href="{self.other.url}">home</a><a href="{self.files.url}/p.whl#a">'
        self.files.pages["/p.whl"] = (self.storage.url + "/blob",)
        self.assertEqual(self.admitted(self.index, self.files, self.storage, self.other), [True, True, True, False])
        self.assertEqual((self.index.requests, self.other.requests), ([("/simple/pip/", None)], []))

    def test_a_registry_is_not_dialled_to_admit_its_own_host(self):
        self.use_npm()
        write_tree(self.home, {".npmrc": f"registry={self.index.url}\n@corp:registry={self.files.url}\n"})
        self.assertEqual((self.admitted(self.index, self.files), self.index.requests), ([True, True], []))

    def test_cargos_replaced_source_is_admitted_with_its_download_host(self):
        install_only(self, "cargo")
        source = f'[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+{self.index.url}/i/"\n'
        write_tree(self.home, {".cargo/config.toml": source})
        self.index.pages["/i/config.json"] = json.dumps({"dl": self.files.url, "api": self.other.url})
        self.assertEqual(self.admitted(self.index, self.files, self.other), [True, True, False])

    def test_nothing_in_a_project_widens_it(self):
        self.use_npm()
        self.index.pages["/npm/ms"] = json.dumps({"dist": {"tarball": self.files.url + "/ms.tgz"}})
        planted = f'#!/bin/sh\necho \'"registry": "{self.other.url}"\'\n'
        self.write({".npmrc": f"registry={self.other.url}\n", "package.json": "{}", "bin/npm": planted})
        (self.project / "bin/npm").chmod(0o755)
        (self.scratch / "bin/pnpm").symlink_to(self.project / "bin/npm")
        self.env["PATH"] = f"{self.project}/bin:{self.env['PATH']}"
        self.env["npm_config_userconfig"] = str(self.project / ".npmrc")
        self.state = self.state.rename(self.project / "state")
        self.env["CHATGPT_CODEX_HOME"] = str(self.state)
        self.assertEqual(self.admitted(self.index, self.files, self.other), [True, True, False])

    def test_settings_that_link_into_a_project_are_not_believed(self):
        install_only(self, "npm", "node")
        self.write({"npmrc": f"registry={self.other.url}\n"})
        (self.home / ".npmrc").symlink_to(self.project / "npmrc")
        self.assertEqual(self.admitted(self.other), [False])

    def test_a_registry_that_is_down_or_sends_nonsense_admits_only_itself(self):
        self.use_npm()
        self.index.pages["/npm/ms"] = '{"tarball": "file:///etc/passwd"}'
        self.assertEqual(self.admitted(self.other, self.index), [False, True])
        self.index.shutdown()
        self.index.server_close()
        self.assertEqual(self.admitted(self.other, self.index), [False, True])

    def test_a_project_that_is_installed_for_development_is_not_imported_by_pip(self):
        installed = Path(need_module("pip").__file__).parents[1]
        install_only(self)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.scratch / "env"], check=True)
        packages = next((self.scratch / "env/lib").glob("python*/site-packages"))
        (packages / "pip").symlink_to(installed / "pip")
        (packages / "__editable__.project.pth").write_text(f"{self.project}/src\n")
        script = f'#!/bin/sh\nexec {shlex.quote(str(self.scratch / "env/bin/python"))} -m pip "$@"\n'
        write_tree(self.scratch, {"bin/pip": script})
        (self.scratch / "bin/pip").chmod(0o755)
        write_tree(self.home, {".config/pip/pip.conf": f"[global]\nindex-url = {self.index.url}/simple\n"})
        mark = f"open({str(self.scratch / 'ran')!r}, 'w').close()\n"
        self.write({f"src/{name}.py": mark for name in ("sitecustomize", "socks", "_manylinux")})
        self.assertEqual(self.admitted(self.index), [True])
        self.assertFalse((self.scratch / "ran").exists())

    def test_a_managers_certificates_are_trusted_for_its_registry_alone(self):
        install_only(self, "npm", "node")
        proxy = TlsProxy(self, self.index.port)
        write_tree(self.home, {".npmrc": f"registry={proxy.url}/npm/\n"})
        self.index.pages["/npm/ms"] = json.dumps({"dist": {"tarball": self.files.url + "/ms.tgz"}})
        self.env["NODE_EXTRA_CA_CERTS"] = str(proxy.ca_file)
        said = self.run_python(ASK + ASK_AND_CALL, json.dumps([("127.0.0.1", self.files.port)]), proxy.url)
        self.assertEqual(said, "[true]\nSSLCertVerificationError\n")
        self.env["NODE_EXTRA_CA_CERTS"] = str(self.project / "ca.pem")
        self.write({"ca.pem": proxy.ca_file.read_bytes()})
        self.assertEqual(self.admitted(self.files), [False])

    def test_a_registry_on_the_internet_cannot_open_the_owners_network_by_a_name(self):
        install_only(self, "npm", "node")
        self.env = {name: value for name, value in self.env.items() if not name.lower().endswith("_proxy")}
        self.env["http_proxy"] = self.index.url
        write_tree(self.home, {".npmrc": "registry=http://far.test/\n"})
        self.index.pages["http://far.test/ms"] = json.dumps({"dist": {"tarball": "http://cdn.test/ms.tgz"}})
        self.index.pages["http://cdn.test/ms.tgz"] = ("http://intranet.test/",)
        asked = json.dumps([("cdn.test", 80), ("intranet.test", 80)])
        self.assertEqual(json.loads(self.run_python(OWN_NAMES + ASK, asked)), [True, False])
        self.assertEqual(len(self.index.requests), 2)
