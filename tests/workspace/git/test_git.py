"""The git that the bridge runs executes nothing that a repository names, and leaves the user's index alone."""

import os
import threading

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.git.repository import find_repository
from chatgpt_codex.workspace.git.run import Git
from support import BridgeCase, ScratchCase, git, posix_only, write_tree

PROGRAM_SETTINGS = (
    *("core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv", "diff.x.command", "gpg.program"),
    *("filter.x.clean", "filter.x.smudge", "merge.x.driver", "hook.x.command"),
)


@posix_only
class NamedPrograms(ScratchCase):
    def setUp(self):
        super().setUp()
        self.marker, self.program = self.scratch / "ran", self.scratch / "program"
        self.program.write_text(f"#!/bin/sh\ntouch {self.marker}\nexit 1\n")
        self.program.chmod(0o755)
        self.make_repository(self.project)
        self.git = Git(self.project)

    def make_repository(self, folder):
        write_tree(folder, {"a": "one\n", ".gitattributes": "* filter=x diff=x merge=x\n"})
        for command in ("init -q", "add -A", "commit -qm start", "config user.name A", "config user.email a@b.c"):
            git(folder, *command.split())

    def name_programs(self, folder):
        for setting in PROGRAM_SETTINGS:
            git(folder, "config", setting, str(self.program))
        git(folder, "config", "commit.gpgSign", "true")
        (folder / ".git/hooks").mkdir(exist_ok=True)
        for hook in ("pre-commit", "post-checkout", "post-index-change", "reference-transaction"):
            (folder / ".git/hooks" / hook).symlink_to(self.program)
            git(folder, "config", "--add", "hook.x.event", hook)
        os.utime(folder / "a", (1, 1))

    def assert_only_plain_git_runs_it(self):
        self.assertFalse(self.marker.exists())
        git(self.project, "status")
        self.assertTrue(self.marker.exists())

    def test_no_hook_monitor_filter_or_converter_runs(self):
        self.name_programs(self.project)
        self.write({"a": "two\n"})
        self.assertEqual(self.git.text("status", "--porcelain"), " M a")
        self.assertIn("+two", self.git.text("diff"))
        self.git.run("commit", "-am", "second")
        self.assertIn("+two", self.git.text("log", "-p", "-1"))
        self.git.run("worktree", "add", "--no-checkout", "-b", "side", str(self.scratch / "linked"), "HEAD")
        linked = Git(self.scratch / "linked")
        linked.run("reset", "--quiet", "--hard")
        linked.run("commit", "--allow-empty", "-m", "third")
        self.assertEqual((self.scratch / "linked/a").read_text(), "two\n")
        self.assertEqual(self.git.text("log", "--format=%s", "side").split(), ["third", "second", "start"])
        self.assert_only_plain_git_runs_it()

    def test_nothing_runs_that_a_nested_repository_names(self):
        self.make_repository(self.project / "nested")
        self.write({".gitmodules": '[submodule "nested"]\npath = nested\nurl = ./nested\nignore = none\n'})
        self.commit()
        self.name_programs(self.project / "nested")
        for command in ("status", "diff", "add -A"):
            self.git.run(*command.split())
        self.assert_only_plain_git_runs_it()

    def test_nothing_runs_while_a_command_keeps_rewriting_the_settings(self):
        config, draft = self.project / ".git/config", self.scratch / "draft"
        harmless = config.read_bytes()
        self.name_programs(self.project)
        versions, done = (harmless, config.read_bytes()), threading.Event()

        def rewrite():
            while not done.is_set():
                for version in versions:
                    draft.write_bytes(version)
                    draft.replace(config)

        writer = threading.Thread(target=rewrite)
        writer.start()
        try:
            for _ in range(10):
                self.git.run("status")
        finally:
            done.set()
            writer.join()
        self.assert_only_plain_git_runs_it()

    def test_another_repository_s_history_is_not_read_through_a_link_or_alternates(self):
        for name in ("linked", "shared"):
            git(self.scratch, "clone", "-q", "--shared", "project", name)
        (self.scratch / "linked/.git/objects").rename(self.scratch / "aside")
        (self.scratch / "linked/.git/objects").symlink_to(self.project / ".git/objects")
        git(self.project, "repack", "-qd")
        git(self.scratch, "init", "-q", "packs")
        for path in (self.project / ".git/objects/pack").iterdir():
            (self.scratch / "packs/.git/objects/pack" / path.name).symlink_to(path)
        for name in ("linked", "shared", "packs"):
            self.assertRaisesRegex(BridgeError, "objects", Git(self.scratch / name).run, "log")

    def test_looking_leaves_the_index_as_it_was(self):
        os.utime(self.project / "a", (1, 1))
        before = self.read(".git/index")
        self.assertEqual(self.git.text("status", "--porcelain") + self.git.text("diff", "--name-only"), "")
        self.assertEqual(self.read(".git/index"), before)


@posix_only
class PlantedGit(BridgeCase):
    def test_one_planted_in_a_workspace_is_not_run_for_a_nested_repository(self):
        self.write({".venv/bin/git": f"#!/bin/sh\ntouch {self.scratch}/ran\n", "nested/a": "one"})
        (self.project / ".venv/bin/git").chmod(0o755)
        git(self.project / "nested", "init", "-q")
        self.env["PATH"] = f"{self.project}/.venv/bin:{self.env['PATH']}"
        self.assertIn("nested/a", self.text("search_text", query="one"))
        self.assertFalse((self.scratch / "ran").exists())

    def plant_behind(self, link, target):
        """The link lies on the way from PATH. What it leads to stands for a command's private HOME."""
        self.write({"a": "one"})
        self.commit()
        write_tree(self.scratch, {"private/bin/git": f"#!/bin/sh\ntouch {self.scratch}/ran\n"})
        (self.scratch / "private/bin/git").chmod(0o755)
        (self.project / link).symlink_to(self.scratch / target)
        self.assertIn("start", self.call("read_git", action="log")["text"])
        self.assertFalse((self.scratch / "ran").exists())

    def test_none_is_run_from_where_a_link_in_a_workspace_leads(self):
        self.env["PATH"] = f"{self.project}/.venv/bin:{self.env['PATH']}"
        self.plant_behind(".venv", "private")

    def test_none_is_run_through_a_link_into_a_workspace(self):
        (self.scratch / "bin").mkdir()
        (self.scratch / "bin/git").symlink_to(self.project / "git")
        self.env["PATH"] = f"{self.scratch}/bin:{self.env['PATH']}"
        self.plant_behind("git", "private/bin/git")


class Pointers(ScratchCase):
    def test_a_pointer_to_another_repository_is_not_followed(self):
        other = self.scratch / "other/.git"
        write_tree(other, {"HEAD": "", "worktrees/w/HEAD": "", "worktrees/w/commondir": "../..\n"})
        write_tree(other, {"worktrees/w/gitdir": f"{self.scratch / 'w' / '.git'}\n"})
        forged = {
            "file": {".git": f"gitdir: {other}\n"},
            "linked": {".git": f"gitdir: {other}/worktrees/w\n"},
            "common": {".git/HEAD": "", ".git/commondir": f"{other}\n"},
        }
        for name, files in forged.items():
            write_tree(self.project / name, files)
            self.assertIsNone(find_repository(self.project / name), name)
        write_tree(self.scratch / "w", forged["linked"])
        self.assertEqual(find_repository(self.scratch / "w").common_dir, other)
