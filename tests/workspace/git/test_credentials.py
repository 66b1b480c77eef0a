import base64
import random
import unittest

from chatgpt_codex.workspace.git.credentials import with_credentials, without_credentials
from commands.cases import CommandCase
from support import git, posix_only

BASIC = base64.b64encode(b"x-access-token:header-T0KEN").decode()
CONFIG = f"""[remote "origin"]
\turl = https://me:p%40ss-W0RD@example.com/a.git
[remote "other"]
\turl = https://ghp_0123456789abcdefghij:x-oauth-basic@example.com/a.git
\tproxy = me:proxy-W0RD@proxy.example:3128
# url = https://me:old-W0RD@example.com/a.git
[http "https://example.com/"]
\textraheader = AUTHORIZATION: basic {BASIC}
[credential]
\thelper = "!f() {{ echo password=helper-W0RD; }}; f"
[sendemail]
\tsmtpPass = "four \\"spaced; W0RD" # for mail
""".encode()


class CopyTest(unittest.TestCase):
    def test_the_copy_holds_no_credential_and_an_edit_of_it_keeps_them_all(self):
        copy = without_credentials(CONFIG)
        self.assertNotRegex(copy.decode(), f"W0RD|ghp_|{BASIC}")

        def edited(config):
            return config.replace(b'"origin"', b'"team"').replace(b"com/a.git\n[r", b"com/b.git\n[r") + b"[user]\n"

        self.assertEqual(with_credentials(CONFIG, edited(copy)), edited(CONFIG))

    def test_a_config_without_credentials_needs_no_copy(self):
        plain = b'[remote "a"]\nurl = ssh://git@example.com:22/a\npushurl = https://me@example.com:8443/@a\n'
        self.assertIsNone(
            without_credentials(plain + b"[core]\naskPass = ask\n[credential]\nhelper = !echo password=$P\n")
        )

    def test_a_placeholder_that_is_moved_stays_a_placeholder(self):
        address = without_credentials(CONFIG).split(b"\n")[1]
        for moved in (address.replace(b".com", b".com.example.org"), b"name = \\\n" + address, b"name = secret-1"):
            self.assertEqual(with_credentials(CONFIG, moved), moved)

    def test_any_copy_that_is_left_alone_gives_the_file_back(self):
        pieces = [*CONFIG.split(b"\n"), b"\n", b"\n", b"\r\n", b"\\", b'"', b"@", b"\xff", b"token = other"]
        generator = random.Random(14)
        for _ in range(500):
            config = b"".join(generator.choices(pieces, k=12))
            self.assertEqual(with_credentials(config, without_credentials(config) or config), config)


@posix_only
class RedactionTest(CommandCase):
    def test_every_form_of_a_credential_is_masked(self):
        self.commit()
        self.write({".git/config": self.read(".git/config") + CONFIG})
        forms = ["p%40ss-W0RD", "p@ss-W0RD", base64.b64encode(b"me:p@ss-W0RD").decode(), BASIC, "header-T0KEN"]
        forms += ["ghp_0123456789abcdefghij", "proxy-W0RD", "old-W0RD", "helper-W0RD", 'four "spaced; W0RD']
        self.write({"forms.txt": "\n".join(forms)})
        self.assertEqual(self.output("cat forms.txt").split(), ["[secret]"] * len(forms))

    def test_work_trees_submodules_and_nested_repositories_count_in_output_labels_and_the_log(self):
        main = self.scratch / "main"
        git(self.scratch, "init", "-q", "main")
        git(main, "commit", "-q", "--allow-empty", "-m", "start")
        git(main, "worktree", "add", "-q", str(self.project))
        git(self.project, "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(main), "module")
        git(self.project, "init", "-q", "tools/nested")
        self.output("true")
        for folder, password in {".": "tree-W0RD", "module": "module-W0RD", "tools/nested": "W0RD"}.items():
            git(self.project / folder, "remote", "add", "team", f"https://me:{password}@example.com/a")
        shown = self.output("for f in . module tools/nested; do git -C $f remote get-url team; done")
        self.assertRegex(shown, r"\A(https://me:\[?secret\S*@example.com/a\n){3}\Z")
        self.output("echo tree-W0RD https://me:W0RD@example.com module-W0RD; touch made.txt")
        self.bridge.stop()
        for record in (self.cli("changes").stdout, self.cli("log").stdout):
            self.assertIn("echo [secret] https://me:[secret]@", record)
            self.assertNotIn("W0RD", record)
