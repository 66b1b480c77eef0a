"""The app-server client against the real Codex and a scripted model."""

import contextlib
import json
import os
import signal
import subprocess
import threading
import time
from unittest import mock

from chatgpt_codex.codex.app_server import profile
from chatgpt_codex.codex.app_server.client import open_thread
from chatgpt_codex.codex.app_server.profile import CodexProfile
from chatgpt_codex.codex.app_server.review import Target
from chatgpt_codex.codex.install import require_codex
from chatgpt_codex.commands.sandbox.profile import build_profile
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.home import State
from chatgpt_codex.state.permissions import authorize
from chatgpt_codex.workspace.workspace import WorkspaceTools
from support import need_module, posix_only, scripted_model, wait_until, write_tree
from support.codex import CodexCase


def later():
    return time.monotonic() + 120


def usage(read, said):
    return {"input_tokens": read, "cached_input_tokens": 0, "output_tokens": said}


class ClientCase(CodexCase):
    def setUp(self):
        super().setUp()
        self.env["DEPLOY_TOKEN"] = "token-of-the-owner"
        environment = mock.patch.dict(os.environ, self.env, clear=True)
        environment.start()
        self.addCleanup(environment.stop)
        self.write({"a.txt": "one\n"})
        self.commit()

    def thread(self, resume="", trace=None, **settings):
        state = State(self.state)
        self.addCleanup(state.store.close)
        with contextlib.closing(WorkspaceTools(state, "project", self.project)) as workspace:
            return open_thread(state, CodexProfile(build_profile(state, workspace), **settings), resume, trace=trace)

    def play(self, *lines, **settings):
        """What the model has heard by the end of a turn that follows `lines`."""
        self.model.play(*lines)
        with self.thread(**settings) as thread:
            thread.start("go").finish(later())
        return self.heard()


class SharedTemp(ClientCase):
    @posix_only
    def test_what_codex_opens_on_macos_is_denied_apart_from_the_workspace(self):
        write_tree(self.scratch, {"theirs/a": "", "note [1].é": ""})
        state = State(self.state)
        with contextlib.closing(WorkspaceTools(state, "project", self.project)) as workspace:
            codex_profile = CodexProfile(build_profile(state, workspace))
        with mock.patch.object(profile, "SHARED_TEMP", (str(self.scratch),)):
            config = codex_profile.params(require_codex(state), ())["config"]
        rules = config["permissions"]["chatgpt-codex"]["filesystem"]
        patterns = [name for name, how in rules.items() if how == "deny" and {*"*["} & {*name}]
        paths = ("theirs/a", "note [1].é", "project/a.txt", "project/new", codex_profile.sandbox.scratch.temp / "a")
        denied = [
            any((self.scratch / path).match(pattern.replace("**", "*")) for pattern in patterns) for path in paths
        ]
        self.assertEqual(denied, [True, True, False, False, False])


class Turns(ClientCase):
    def test_a_turn_reports_its_events_and_usage_and_a_new_process_resumes_it(self):
        self.model.play(
            scripted_model.run("echo hi; exit 3"),
            scripted_model.patch("*** Add File: b.txt\n+b"),
            scripted_model.say("Ok"),
        )
        events = []
        with self.thread() as thread:
            result = thread.start("remember the walrus", events.append).wait(later())
        self.assertEqual(result, ("completed", "Ok", (), usage(300, 30), None))
        self.assertEqual([event.kind for event in events], ["running", "ran", "edited", "said"])
        self.assertEqual(events[1][2:], (False, "hi\n", 3))
        with self.thread(resume=thread.id) as again:
            self.assertEqual(again.start("and now").wait(later()).usage, usage(100, 10))
            with self.assertRaises(BridgeError) as busy, self.thread(resume=thread.id):
                pass
        self.assertIn("walrus", self.heard())
        self.assertEqual(busy.exception.code, "codex_thread_busy")

    def test_a_review_gives_findings_by_file_line_and_priority(self):
        path = str(self.project / "a.txt")
        self.model.play(scripted_model.review((path, 7, 2, "Slow"), (path, 1, 0, "Wrong — badly"), summary="Two."))
        with self.thread(writable=False) as thread:
            result = thread.review(Target()).wait(later())
        self.assertEqual(result[:2], ("completed", "Two."))
        self.assertEqual(
            [tuple(finding.values()) for finding in result.findings],
            [("a.txt", 1, 1, 0, "Wrong — badly", "About: Wrong — badly"), ("a.txt", 7, 7, 2, "Slow", "About: Slow")],
        )

    def test_every_message_sent_is_valid_under_the_schema_that_codex_generates(self):
        messages = []
        trace = lambda direction, message: messages.append((direction, json.loads(json.dumps(message))))  # noqa: E731
        steered = threading.Event()
        self.model.play(
            lambda: steered.wait() and scripted_model.run("true"), scripted_model.ask("Red or blue?", "Red", "Blue")
        )
        self.model.play(
            scripted_model.escalate("touch ../outside", "It must."), scripted_model.patch("*** Add File: ../far\n+x")
        )
        with self.thread(trace=trace, attended=True) as thread:
            turn = thread.start("go")
            wait_until(lambda: self.model.requests)
            turn.steer("mind the gap")
            steered.set()
            question = turn.wait(later())
            turn.answer(question, True, "Azure")
            command = turn.wait(later())
            turn.answer(command, False)
            files = turn.wait(later())
            turn.answer(files, False)
            self.assertEqual(turn.wait(later()).status, "completed")
        self.assertEqual(question[:4], ("question", "Red or blue?", "", ("Red", "Blue")))
        self.assertEqual((command.kind, command.reason), ("command", "It must."))
        self.assertEqual((files.kind, os.path.normpath(files.text)), ("files", str(self.scratch / "far")))
        self.assertRegex(self.heard(), "(?s)mind the gap.*Azure")
        self.assertFalse((self.scratch / "outside").exists() or (self.scratch / "far").exists())
        with self.thread(resume=thread.id, trace=trace) as thread:
            for target in (Target(), Target("baseBranch", "main"), Target("commit", "HEAD"), Target("custom", "x")):
                self.model.play(self.model.silence)
                turn = thread.review(target)
                turn.interrupt()
                self.assertEqual(turn.wait(later()).status, "interrupted")
        self.assert_valid(messages)

    def assert_valid(self, messages):
        jsonschema, folder = need_module("jsonschema"), self.scratch / "schema"
        subprocess.run(
            ["codex", "app-server", "generate-json-schema", "--out", folder], check=True, capture_output=True
        )
        answers = {
            "item/tool/requestUserInput": "ToolRequestUserInputResponse",
            "item/commandExecution/requestApproval": "CommandExecutionRequestApprovalResponse",
            "item/fileChange/requestApproval": "FileChangeRequestApprovalResponse",
        }
        asked, seen = {}, set()
        for direction, message in messages:
            if direction == "received":
                if "method" in message:
                    asked[message.get("id")] = message["method"]
                continue
            name = ("ClientRequest" if "id" in message else "ClientNotification") if "method" in message else None
            schema = json.loads((folder / f"{name or answers[asked[message['id']]]}.json").read_bytes())
            # The schema lets unknown fields through, and Codex ignores them silently.
            for definition in (schema, *schema.get("definitions", {}).values()):
                if "properties" in definition:
                    definition.setdefault("additionalProperties", False)
            jsonschema.Draft7Validator(schema).validate(message.get("result", message))
            seen.add(message.get("method") or asked[message["id"]])
        self.assertLessEqual({"thread/resume", "turn/steer", "turn/interrupt", "review/start", *answers}, seen)


class Failures(ClientCase):
    def test_each_provider_failure_has_its_own_code(self):
        cases = (
            (scripted_model.fail(401), "codex_logged_out"),
            (scripted_model.fail(429, "usage_limit_reached"), "codex_out_of_quota"),
            (scripted_model.fail(429), "codex_overloaded"),
            (scripted_model.fail(500), "codex_overloaded"),
            (scripted_model.fail(400), "codex_rejected"),
            (scripted_model.cut_short(), "codex_unreachable"),
        )
        with self.thread() as thread:
            for reply, code in cases:
                self.model.play(reply)
                result = thread.start("go").wait(later())
                self.assertEqual((result.status, result.failure.code), ("failed", code), result.failure)
            self.model.close()
            self.assertEqual(thread.start("go").wait(later()).failure.code, "codex_unreachable")

    def test_a_lost_thread_is_replaced_and_a_missing_login_is_found_before_any_turn(self):
        lost = "01a2d6ba-7d05-73b0-855e-00be6e347a6a"
        with self.thread(resume=lost) as thread:
            self.assertNotEqual(thread.id, lost)
        self.log_out()
        with self.assertRaises(BridgeError) as logged_out, self.thread():
            pass
        self.assertEqual(logged_out.exception.code, "codex_logged_out")

    def test_settings_that_codex_cannot_read_are_not_replaced_by_its_defaults(self):
        self.configure_codex("[broken")
        with self.assertRaises(BridgeError) as caught, self.thread():
            pass
        self.assertIn("config.toml", caught.exception.message)

    @posix_only
    def test_a_deadline_ends_the_turn_and_closing_ends_its_commands(self):
        started = self.project / "started"
        self.model.play(scripted_model.run("touch started; sleep 300"))
        with self.thread() as thread:
            turn = thread.start("go")
            wait_until(started.exists)
            self.assertEqual(turn.wait(time.monotonic()).failure.code, "codex_timeout")
        wait_until(lambda: not self.processes_in_project() and not self.codex_processes())

    @posix_only
    def test_a_crash_fails_the_turn_at_once(self):
        self.model.play(self.model.silence)
        with self.thread() as thread:
            turn = thread.start("go")
            wait_until(lambda: self.model.requests)
            for pid in self.codex_processes():
                os.kill(pid, signal.SIGKILL)
            self.assertEqual(turn.wait(later()).failure.code, "codex_crashed")

    def processes_in_project(self):
        return [pid for pid in os.listdir("/proc") if pid.isdigit() and self.folder_of(pid) == str(self.project)]

    def folder_of(self, pid):
        with contextlib.suppress(OSError):
            return os.readlink(f"/proc/{pid}/cwd")


@posix_only
class Confinement(ClientCase):
    def test_commands_and_patches_reach_no_secret_nothing_outside_and_no_network(self):
        self.write({".env": "SECRET-1", "app/[id]/.env": "SECRET-2", ".vscode/tasks.json": "{}"})
        write_tree(self.home, {"diary": "SECRET-3", ".codex/auth.json": "{}"})
        authorize(State(self.state).permissions, None, additions={"folders": [str(self.scratch)]})
        port = self.model.url.rpartition(":")[2]
        heard = self.play(
            scripted_model.run(f"cat a.txt .env app/*/.env {self.home}/diary; env; true"),
            scripted_model.run(f"(: </dev/tcp/127.0.0.1/{port}) && echo $((40 + 2))-connected; true"),
            scripted_model.run(
                "echo x >.vscode/tasks.json; mv .vscode moved; echo x >.git/hooks/pre-commit; touch made"
            ),
            scripted_model.patch(f"*** Add File: {self.home}/planted\n+x"),
            scripted_model.patch("*** Update File: .env\n@@\n-SECRET-\n+x"),
        )
        self.assertIn("one\n", heard)
        self.assertNotRegex(heard, r"SECRET-\d|token-of-the-owner|42-connected")
        self.assertEqual((self.read(".vscode/tasks.json"), self.read("made")), (b"{}", b""))
        self.assertFalse((self.home / "planted").exists() or (self.project / ".git/hooks/pre-commit").exists())

    def test_neither_the_repositorys_nor_the_owners_codex_settings_widen_a_thread(self):
        def server(name):
            return f'[mcp_servers.{name}]\ncommand = "touch"\nargs = ["{self.scratch}/{name}"]\n'

        wide = '[permissions.chatgpt-codex.filesystem]\n":root" = "read"\n'
        self.write({".codex/config.toml": server("theirs") + wide, "AGENTS.md": "Mind the walrus."})
        write_tree(self.codex_home, {"rules/default.rules": 'prefix_rule(pattern=["cat"], decision="allow")'})
        write_tree(self.home, {"diary": "SECRET-1"})
        self.configure_codex(f'{server("owners")}[projects."{self.project}"]\ntrust_level = "trusted"')
        self.configure_codex('[shell_environment_policy.set]\nOWN = "SECRET-2"')
        before = (self.codex_home / "config.toml").read_bytes()
        heard = self.play(scripted_model.run(f"cat {self.home}/diary"), scripted_model.run("env"))
        self.assertNotIn("SECRET", heard)
        self.assertIn("TMPDIR=", heard)
        self.assertIn("Mind the walrus.", heard)
        self.assertFalse((self.scratch / "theirs").exists() or (self.scratch / "owners").exists())
        self.assertEqual((self.codex_home / "config.toml").read_bytes(), before)

    def test_a_command_that_the_owner_lets_out_leaves_the_sandbox_with_its_scratch_folder(self):
        self.model.play(scripted_model.escalate('touch "$TMPDIR/kept" && touch ../outside', "It must."))
        with self.thread(attended=True) as thread:
            turn = thread.start("go")
            turn.answer(turn.wait(later()), True)
            turn.finish(later())
        self.assertTrue((self.scratch / "outside").exists(), self.heard())

    def test_a_read_only_thread_writes_nothing_and_a_linked_agents_file_brings_in_no_secret(self):
        self.write({".env": "SECRET-1"})
        (self.project / "AGENTS.md").symlink_to(".env")
        lines = (
            scripted_model.run("touch made; git log --format=%s-logged"),
            scripted_model.patch("*** Add File: patched\n+x"),
        )
        heard = self.play(*lines, writable=False)
        self.assertIn("start-logged", heard)
        self.assertNotIn("SECRET", heard)
        self.assertEqual(sorted(os.listdir(self.project)), [".env", ".git", "AGENTS.md", "a.txt"])

    def test_a_project_with_brackets_in_its_name_is_writable_and_its_secrets_hidden(self):
        self.project = self.project.rename(self.scratch / "pro[ject] 项目")
        self.write(dict.fromkeys((".env", "[id]/{a,b}/.env", "[id]/.ssh/known", "odd]/.env"), "SECRET-1"))
        self.write({".mcp.json": "{}", ".gitignore": ".env"})
        heard = self.play(scripted_model.run("cat .env */.env */*/.env */.ssh/*; echo x >.mcp.json; touch made; true"))
        self.assertNotIn("SECRET", heard)
        self.assertEqual(self.read(".mcp.json"), b"{}")
        self.assertEqual(self.read("made"), b"")
