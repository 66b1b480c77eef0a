"""Which links the rules take note of, in ordinary layouts."""

import os
from unittest import mock

from chatgpt_codex.state.permissions import Allowed
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.git.run import Git
from chatgpt_codex.workspace.inventory.entries import entries_of
from chatgpt_codex.workspace.inventory.inventory import Inventory
from support import ScratchCase, git, posix_only


@posix_only
class Layouts(ScratchCase):
    def sandbox(self):
        return PathSandbox(self.project, (), Allowed, state_home=self.scratch / "records")

    def link(self, paths, name, target):
        """Make a link, and let a listing meet it."""
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).symlink_to(target)
        entries_of(paths, name.rpartition("/")[0])

    def test_links_that_hide_nothing_more_leave_the_rules_as_they_are(self):
        self.write({".env": "", "node_modules/.store/p/index.js": "", "packages/lib/index.js": ""})
        paths = self.sandbox()
        self.link(paths, "public/vendor", "../node_modules")
        rules = paths.rules()
        self.link(paths, "packages/app/.env", "../../.env")
        self.link(paths, "node_modules/p", ".store/p")
        self.link(paths, "node_modules/lib", "../packages/lib")
        self.link(paths, "loop/.env", ".env")
        self.assertIs(paths.rules(), rules)

    def test_a_link_to_an_environment_leaves_its_packages_their_own_keys(self):
        paths = self.sandbox()
        self.link(paths, "venv", ".venv")
        self.assertTrue(paths.rules().is_package_file(".venv/lib/site-packages/p/test.key"))

    def test_an_ignored_link_at_the_top_is_known_before_any_listing(self):
        self.write({"conf/dev": ""})
        paths = self.sandbox()
        (self.project / ".env").symlink_to("conf/dev")
        self.assertTrue(paths.is_hidden("conf/dev"))

    def test_the_listing_that_meets_a_link_leaves_out_its_target(self):
        self.write({"conf/dev": "", "web/readme": ""})
        (self.project / "web/.env").symlink_to("../conf/dev")
        inventory = Inventory(self.sandbox())
        self.addCleanup(inventory.close)
        self.assertEqual(inventory.listing().paths, ["web/readme"])

    def test_two_processes_keep_each_others_links(self):
        self.write({"one": "", "two": ""})
        first, second = self.sandbox(), self.sandbox()
        self.link(first, "a/.env", "../one")
        self.link(second, "b/.env", "../two")
        self.assertEqual([self.sandbox().is_hidden(name) for name in ("one", "two")], [True, True])

    def test_git_is_asked_again_only_when_its_links_change(self):
        self.write({"app/readme": "", "plain": ""})
        (self.project / "app/docs").symlink_to("readme")
        git(self.project, "init", "-q")
        git(self.project, "add", "app")
        paths = self.sandbox()
        paths.rules()
        git(self.project, "add", "plain")
        with mock.patch.object(Git, "attempt", side_effect=AssertionError):
            self.assertFalse(paths.is_hidden("plain"))
        (self.project / "app/.env").symlink_to("../plain")
        git(self.project, "add", "app")
        self.assertTrue(paths.is_hidden("plain"))

    def test_a_chain_too_long_to_follow_and_a_name_that_is_not_utf8_break_nothing(self):
        paths = self.sandbox()
        for number in range(1100):
            (self.project / str(number)).symlink_to(str(number + 1))
        self.link(paths, "a/.env", "../0")
        self.link(paths, "b/.env", os.fsdecode(b"\xff"))
        self.assertTrue(self.sandbox().is_hidden(os.fsdecode(b"b/\xff")))
