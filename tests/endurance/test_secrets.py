"""The copies that commands get of files with secrets. Each secret holds odd characters and lies among damaged lines.

A secret is written as its format asks, and neither its start nor its end may be in the copy.
"""

import json
import re
import shlex
from xml.sax.saxutils import escape

from chatgpt_codex.commands.sandbox.toolchains.manager_settings import ManagerSettings
from chatgpt_codex.commands.sandbox.toolchains.settings_copies import copy_of
from chatgpt_codex.workspace.env_files import masked_copy
from chatgpt_codex.workspace.git.credentials import with_credentials, without_credentials
from endurance.damage import Damaging
from support import ScratchCase
from support.endurance import size

START, END = "Zq7start", "Zq7end"
IN_URL = [*"!$&'()*+,;=:@~._-é", "%40", "%2F"]
IN_LINE = [*IN_URL, *' \t"\\/#?[]{}<>`|']
# {url} is a password in a URL, {line} one on a line, and {text} may have several lines.
# `!j`, `!s` and `!x` quote them for JSON, the shell and XML.
ENV = ["KEY={text!s}", "export KEY={text!j}", "KEY={line}", "DB=postgres://app:{url}@localhost/app", "# KEY={line}"]
GIT = [
    '[remote "a"]\n\turl = "https://me:{url}@example.com/a.git"',
    '[url "https://me:{url}@example.com/"]\n\tinsteadOf = https://example.com/',
    '[http]\n\tproxy = "me:{url}@proxy.example:3128"',
    '[http]\n\textraHeader = "Authorization: Bearer {url}"',
    "[sendemail]\n\tsmtpPass = {line!j}",
    "[github]\n\ttoken = {line!j}",
]
MANAGERS = {
    ".npmrc": ["//example.com/:_authToken={line}", "_password={line!j}", "registry=https://me:{url}@example.com/"],
    ".pip/pip.conf": [
        "index-url = https://me:{url}@example.com/simple",
        "extra-index-url =\n  https://example.com/a\n  https://me:{url}@example.com/b",
        "proxy = http://me:{url}@proxy.example",
    ],
    ".config/uv/uv.toml": ['[[index]]\nurl = "https://me:{url}@example.com/"', "password = {line!j}"],
    ".cargo/config.toml": ["[registry]\ntoken = {line!j}", 'index = "sparse+https://me:{url}@example.com/"'],
    ".condarc": ["channels:\n  - https://me:{url}@example.com/a", "proxy_servers:\n  http: http://me:{url}@proxy"],
    ".yarnrc.yml": ["npmScopes:\n  a:\n    npmAuthToken: {line!j}", "npmAuthIdent: {line!j}"],
    ".config/go/env": ["GOPROXY=https://me:{url}@example.com,direct"],
    ".gradle/gradle.properties": ["repoPassword={line}", "signing.key={line}"],
    ".bundle/config": ["BUNDLE_EXAMPLE__COM: {line!j}", 'BUNDLE_MIRROR__ALL: "https://me:{url}@example.com/"'],
    ".m2/settings.xml": [
        "<servers><server><password>{text!x}</password></server></servers>",
        "<mirrors><mirror><url>https://me:{url!x}@example.com/</url></mirror></mirrors>",
    ],
}
HARMLESS = {
    "env": [b"PORT=3000", b'NAME="My App"', b"# a comment", b"export DEBUG='true'", b"[section]"],
    "git": [b"[core]\n\tbare = false", b'[user]\n\tname = "A B"', b"; a comment", b"\turl = https://example.com/a"],
    "manager": [b"[global]", b"timeout = 60", b"registry=https://example.com/", b"channels:\n  - defaults", b"# note"],
}
QUOTING = {"": str, "!j": lambda text: json.dumps(text, ensure_ascii=False), "!s": shlex.quote, "!x": escape}


class SecretTest(Damaging, ScratchCase):
    def secret(self, found):
        pieces = {"url": IN_URL, "line": IN_LINE, "text": [*IN_LINE, *["\n"] * 10]}[found[1]]
        odd, last = "".join(self.random.choices(pieces, k=self.random.randint(0, 3))), self.random.choice(["", "=1"])
        return QUOTING[found[2] or ""](START + odd + END + last)

    def files(self, settings, harmless, count):
        for _ in range(count):
            lines = [self.damage(line) if self.random.random() < 0.5 else line for line in harmless]
            lines = self.random.sample(lines, self.random.randrange(len(lines)))
            for setting in self.random.choices(settings, k=self.random.randint(1, 2)):
                lines.append(re.sub(r"\{(\w+)(!\w)?\}", self.secret, setting).encode())
            self.random.shuffle(lines)
            yield self.random.choice([b"\n", b"\r\n"]).join(lines)

    def assert_withheld(self, content, copy):
        self.assertNotRegex(copy, f"{START}|{END}".encode(), content)

    def test_env_files(self):
        for content in self.files(ENV, HARMLESS["env"], size(2000, 100_000)):
            copy = masked_copy(self.random.choice([".env", ".npmrc"]), content)
            self.assert_withheld(content, repr(copy).encode())

    def test_gits_config(self):
        for content in self.files(GIT, HARMLESS["git"], size(500, 20_000)):
            copy = without_credentials(content) or content
            self.assert_withheld(content, copy)
            self.assertEqual(with_credentials(content, copy), content)

    def test_package_managers_settings(self):
        for name, settings in MANAGERS.items():
            for number, content in enumerate(self.files(settings, HARMLESS["manager"], size(50, 2000))):
                self.write({"file": b"<settings>%b</settings>" % content if name.endswith(".xml") else content})
                copy = copy_of(ManagerSettings("", name, str(self.project / "file"), (number, 0)))
                self.assert_withheld(content, copy)
