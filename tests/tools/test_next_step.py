"""Results say what to do next, so that no call is spent on finding out."""

import re
import sys

from chatgpt_codex.state.permissions import Allowed
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.status import project
from commands.cases import UNTIL_GO, CommandCase
from commands.network.cases import NetworkCase
from support import git, posix_only, write_tree
from support.approvals import Asking

NODE = '{"devDependencies": {"vite": "8"}}'


class NextStep(Asking, CommandCase):
    def test_a_fresh_clone_is_told_to_install_and_to_ask_first_until_that_is_granted(self):
        self.write({"package.json": NODE, "package-lock.json": "{}"})
        if sys.platform != "win32":
            self.assertIn("npm ci (first call request_access for `packages`", self.text("workspace_status"))
        self.cli("authorize", "--allow", "packages")
        self.assertIn("to install: npm ci\n", self.text("workspace_status"))
        self.write({"node_modules/vite/index.js": ""})
        self.assertNotIn("to install", self.text("workspace_status"))

    def test_the_install_command_follows_the_project_s_files(self):
        projects = {
            "npm install": {"package.json": NODE},
            "install -r requirements.txt -r requirements-dev.txt": {"requirements.txt": "", "requirements-dev.txt": ""},
            'install -e ".[tests]"': {"pyproject.toml": "[project]\noptional-dependencies.tests = []"},
            'install -e ".[dev]"': {"pyproject.toml": "[project]\n[project.optional-dependencies]\ndev = []"},
            "install -e . --group test": {"pyproject.toml": "[project]\n[dependency-groups]\ndev = []\ntest = []"},
            "install -e .": {"pyproject.toml": "[project]\n[tool.other]\ntest = 1"},
            "None": {"package.json": '{"dependencies": {}}', "pyproject.toml": "[tool.ruff]"},
        }
        for number, (ending, files) in enumerate(projects.items()):
            write_tree(self.project / str(number), files)
            command = project.likely_install_command(PathSandbox(self.project / str(number), (), Allowed), False)
            self.assertTrue(str(command).endswith(ending), command)

    def test_a_pending_workspace_is_named_as_it_will_be_even_if_its_name_is_taken(self):
        asked = self.ask("workspace", "~/code/project")
        name = re.search(
            "workspace_status with `workspace`: `(.+?)`, .*; until then, calls act on `project`", asked["note"]
        )[1]
        self.paired().submit(asked["approval_url"], choice="once")
        for chat in "ab":
            self.call("workspace_status", chat=chat)
        self.assertIn("Switched: ", self.text("workspace_status", workspace=name, chat="a"))
        self.assertNotIn("switched", self.call("workspace_status", workspace=name, chat="b"))
        self.assertEqual(self.call("workspace_status", chat="b")["workspace"], "project")
        self.call("write_file", path="a.txt", content="a", chat="a")
        self.assertEqual((self.home / "code/project/a.txt").read_text(), "a")

    def test_a_lock_file_does_not_crowd_the_edit_out_of_a_command_s_diff(self):
        command = self.python("open('package-lock.json', 'w').write('an entry\\n' * 5000)")
        diff = self.run_command(command, patch="*** Begin Patch\n*** Add File: src/a.js\n+mine\n*** End Patch")["diff"]
        self.assertRegex(diff, r"(?s)package-lock.json \+5000 -0.*\+mine")

    @posix_only
    def test_a_conflict_comes_with_its_lines(self):
        self.write({"a.txt": "base\n", "b.txt": "base\n"})
        self.commit()
        git(self.project, "branch", "mine")
        self.write({"a.txt": "theirs\n", "b.txt": "merged cleanly\n"})
        self.commit()
        git(self.project, "branch", "theirs")
        git(self.project, "checkout", "-q", "mine")
        self.write({"a.txt": "mine\n"})
        self.commit()
        diff = self.run_command("git -c user.name=A -c user.email=a@example.com rebase theirs")["diff"]
        self.assertRegex(diff, r"\+<{7} HEAD\n\+theirs\n\+={7}\n mine\n\+>{7}")
        self.assertNotIn("b.txt", diff)


class HeldBack(Asking, NetworkCase):
    def test_git_push_and_pull_are_sent_to_request_access_and_not_to_a_host_grant(self):
        self.use_own_names()
        self.commit()
        url = f"http://api.test:{self.start_server().port}/shop.git"
        git(self.project, "remote", "add", "origin", url)
        for verb, kind in {"push": "push", "pull": "fetch"}.items():
            (note,) = self.run_command(f"git {verb} origin HEAD")["notes"]
            self.assertIn(f"request_access with kind `{kind}`", note)
        self.assertEqual(self.pending(), [])
        self.assertIn("by an approval link", self.run_command(f"git clone {url} && git -C shop pull")["notes"][0])

    def test_an_allowed_host_that_is_not_reached_is_said_to_need_no_grant(self):
        self.use_own_names()
        self.cli("authorize", "--host", "missing.test")
        result = self.run_command("curl -fsS https://missing.test/")
        self.assertEqual(
            result["notes"], ["Sandbox: the host is allowed, but not reached: missing.test was not found."]
        )

    def test_a_job_that_still_runs_must_be_stopped_before_it_is_run_again(self):
        self.use_own_names()
        job = self.run_command(f"curl -fsS http://api.test/; {self.python(UNTIL_GO)}", wait_seconds=0)["job_id"]
        self.assertIn("Stop it with control_job first", self.text("read_job", job_id=job, offset=0))
        self.assertNotIn("Stop it", self.text("control_job", job_id=job, stop=True))

    def test_a_project_in_the_private_home_gets_its_link_with_the_network_on_too(self):
        self.add_program("mkdir")
        self.cli("authorize", "--allow", "network")
        result = self.run_command("mkdir -p ~/code/todo/src && echo > ~/code/todo/a")
        self.assertIn("Then call workspace_status with `workspace`: `todo`", result["notes"][-1])
        self.assertEqual(self.pending(), [("workspace", str(self.home / "code/todo"))])
