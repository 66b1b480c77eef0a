"""The owner's toolchains may lead into a shared project. What a chat then writes there opens nothing else."""

from commands.sandbox.test_sandbox import SandboxCase, linux_only
from support import need_program, write_tree


@linux_only
class LinksThroughAProject(SandboxCase):
    backend = "bubblewrap"

    def setUp(self):
        need_program("bwrap")
        super().setUp()
        self.private = self.home / "private"
        write_tree(self.private, {"diary": "dear", "bin/script": "#!/bin/sh\n"})
        (self.private / "bin/script").chmod(0o755)

    def assert_stays_private_after(self, command, name="diary"):
        """A restart has the bridge look for toolchains again, as a minute would."""
        self.output(command)
        self.bridge.stop()
        self.serve()
        self.assert_all_fail(f"cat {self.private}/{name}")

    def test_a_folder_on_path(self):
        self.env["PATH"] = f"{self.project}/.venv/bin:{self.env['PATH']}"
        self.assert_stays_private_after(f"ln -s {self.private} .venv", "bin/script")

    def test_a_folder_that_a_variable_names(self):
        self.env["GEM_HOME"] = str(self.project / "gems")
        self.assert_stays_private_after(f"ln -s {self.private} gems")

    def test_a_program_that_is_linked_onto_path(self):
        (self.home / ".local/bin").mkdir(parents=True)
        (self.home / ".local/bin/tool").symlink_to(self.project / "tool")
        self.env["PATH"] = f"{self.home}/.local/bin:{self.env['PATH']}"
        self.assert_stays_private_after(f"ln -s {self.private}/bin/script tool", "bin/script")

    def test_a_dotfile(self):
        (self.home / ".tool-versions").symlink_to(self.project / "tool-versions")
        self.assert_stays_private_after(f"ln -s {self.private}/diary tool-versions")

    def test_a_setting_that_moves_a_cache(self):
        (self.home / ".npmrc").symlink_to(self.project / "npmrc")
        self.assert_stays_private_after(f"echo store-dir={self.private} > npmrc")

    def test_a_toolchain_in_a_writable_folder(self):
        (self.home / ".cargo").mkdir()
        self.env.pop("CARGO_HOME", None)
        self.cli("authorize", "--writable-folder", self.home / ".cargo")
        self.assert_stays_private_after(f"ln -s {self.private} {self.home}/.cargo/registry")

    def test_settings_in_a_writable_folder_still_have_their_copy(self):
        write_tree(self.home, {".config/pip/pip.conf": "[global]\ntimeout = 7\n"})
        self.cli("authorize", "--writable-folder", self.home / ".config/pip")
        self.assertIn("timeout = 7", self.output("cat ~/.config/pip/pip.conf"))
