"""`push` and `fetch`, against an SSH server and an HTTP server that the tests start."""

import base64
import getpass
import hashlib
import os
import subprocess
import zlib

from chatgpt_codex.server.listener import Listener
from chatgpt_codex.server.messages import Response, json_response
from support import BridgeCase, git, need_program, posix_only, wait_until, write_tree
from support.approvals import Asking, Phone
from support.sshd import Sshd


@posix_only
class TransferCase(Asking, BridgeCase):
    def setUp(self):
        super().setUp()
        self.remote, self.ran = self.scratch / "remote.git", self.scratch / "ran"
        self.write({"a.txt": "a\n", "lib/b.txt": "b\n"})
        self.commit()
        git(self.scratch, "clone", "-q", "--bare", self.project, self.remote)
        git(self.project, "remote", "add", "origin", self.remote)
        git(self.project, "fetch", "-q")

    def use(self, url):
        git(self.project, "remote", "set-url", "origin", url)

    def change(self, message, files=None):
        self.write(files or {"a.txt": message})
        self.commit(message)
        return self.tip(self.project)

    def tip(self, folder, ref="HEAD"):
        return git(folder, "rev-parse", ref).strip()

    def tap(self, kind, value=""):
        self.paired().submit(self.ask(kind, value)["approval_url"], choice="once")
        return self.ask(kind, value, wait_seconds=30)

    def refusal(self, code, value, kind="push"):
        return self.refused(code, "request_access", kind=kind, value=value)


class SshTest(TransferCase):
    def setUp(self):
        super().setUp()
        self.server = Sshd(self, runs_commands=True).destination
        self.url = f"{self.server}{self.remote}"
        self.use(self.url)

    def plant_programs(self):
        """All that a repository can name for git to run."""
        script = f"#!/bin/sh\ntouch {self.ran}\n"
        for name in ("pre-push", "reference-transaction", "program"):
            self.write({f".git/hooks/{name}": script})
            (self.project / ".git/hooks" / name).chmod(0o755)
        for key in ("core.sshCommand", "credential.helper", "remote.origin.receivepack", "remote.origin.uploadpack"):
            git(self.project, "config", key, self.project / ".git/hooks/program")
        self.write({"settings": f"[core]\nsshCommand = {self.project}/.git/hooks/program\n"})
        write_tree(self.home, {".gitconfig": f"[include]\npath = {self.project}/settings\n"})

    def advance_remote(self):
        other = self.scratch / "other"
        git(self.scratch, "clone", "-q", self.remote, other)
        write_tree(other, {"lib/b.txt": "theirs\n"})
        git(other, "commit", "-qam", "theirs")
        git(other, "tag", "-am", "v1", "v1")
        git(other, "push", "-q", "--tags", "origin", "main")
        return self.tip(other)

    def test_exactly_the_commits_shown_go_to_the_address_shown_and_no_program_of_the_repository_runs(self):
        self.change("First <b>\u202e")
        shown = self.change("Second", {"lib/moved/b.txt": "b\n"})
        phone, url = self.paired(), self.ask("push")["approval_url"]
        self.change("Later")
        self.use(f"{self.server}{self.scratch}/elsewhere.git")
        self.plant_programs()
        page = phone.text(url)
        for text in (self.url, f"Commits: 2 Second {shown[:10]}", "First <b>\\u202e", "a.txt lib/moved/b.txt"):
            self.assertIn(text, page)
        form = {**phone.fields(url), "choice": "once"}
        self.assertEqual([phone.send(url, form).status for _ in range(2)], [303, 303])
        wait_until(lambda: "Pushed." in phone.text(url))
        self.assertEqual((self.tip(self.remote), self.tip(self.project, "origin/main")), (shown, shown))
        git(self.remote, "fsck")
        self.assertFalse(self.ran.exists())

    def test_the_status_gives_the_outcome_and_the_next_request_is_a_new_one(self):
        self.change("next")
        for kind in ("push", "fetch"):
            asked = self.ask(kind)
            self.assertIn("workspace_status gives the outcome", asked["note"])
            self.paired().submit(asked["approval_url"], choice="once")
            self.assertRegex(self.call("workspace_status")["transfers"][-1], rf"\A{kind}.*: Done\.")
        self.assertEqual(self.tip(self.remote, "main"), self.tip(self.project))
        self.assertIn("push: Done.", self.text("workspace_status"))
        self.assertEqual(self.ask("fetch")["state"], "pending")

    def test_a_new_branch_is_pushed_though_the_remote_has_moved_on_but_nothing_is_forced(self):
        theirs = self.advance_remote()
        mine = self.change("Mine")
        failed = self.tap("push")
        self.assertEqual((failed["state"], "rejected" in failed["note"]), ("failed", True))
        self.assertEqual(self.tap("push", "origin main:feature")["state"], "approved")
        self.assertEqual((self.tip(self.remote), self.tip(self.remote, "feature")), (theirs, mine))
        self.assertIn("nothing to push", self.refusal("conflict", "origin main:feature"))

    def test_commits_that_a_forged_ref_or_object_hid_are_shown_before_they_go(self):
        start, hidden = self.tip(self.project), self.change("Hidden")
        tip, phone = self.change("Shown"), self.paired()
        git(self.project, "update-ref", "refs/remotes/origin/main", hidden)
        url = self.ask("push")["approval_url"]
        self.assertNotIn("Hidden", phone.text(url))
        phone.submit(url, choice="once")
        wait_until(lambda: "more commits than were shown" in phone.text(url))
        self.assertIn("Hidden", phone.text(self.ask("push")["approval_url"]))

        stored = self.project / ".git/objects" / hidden[:2] / hidden[2:]
        real = stored.read_bytes()
        stored.chmod(0o600)
        stored.write_bytes(zlib.compress(zlib.decompress(real).replace(b"Hidden", b"Benign")))
        self.assertEqual((self.tap("push")["state"], self.tip(self.remote)), ("failed", start))
        stored.write_bytes(real)
        git(self.project, "update-ref", "refs/remotes/origin/main", start)
        self.assertEqual((self.tap("push")["state"], self.tip(self.remote)), ("approved", tip))

    def test_a_fetch_brings_branches_and_tags_and_writes_through_no_link(self):
        start, theirs = self.tip(self.project), self.advance_remote()
        self.plant_programs()
        tracking = self.project / ".git/refs/remotes/origin"
        tracking.rename(self.scratch / "outside")
        tracking.symlink_to(self.scratch / "outside")
        self.assertEqual(self.tap("fetch")["state"], "failed")
        self.assertEqual((self.scratch / "outside/main").read_text().strip(), start)
        tracking.unlink()
        self.assertIn("Updated: origin/main, v1", self.tap("fetch")["note"])
        self.assertEqual(
            [self.tip(self.project, ref) for ref in ("HEAD", "origin/main", "v1^{}")], [start, theirs, theirs]
        )
        git(self.project, "fsck")
        self.assertFalse(self.ran.exists())

    def test_a_tag_and_a_first_push_to_an_address_are_approved_on_the_command_line(self):
        git(self.project, "tag", "-am", "v2", "v2")
        git(self.scratch, "init", "-q", "--bare", "new.git")
        for value in ("origin v2", f"{self.server}{self.scratch}/new.git main"):
            self.assertIn("Pushed.", self.cli("requests", "approve", self.ask("push", value)["approval_id"]).stdout)
        self.assertEqual(self.tip(self.remote, "v2"), self.tip(self.project, "v2"))
        self.assertEqual(self.tip(self.scratch / "new.git"), self.tip(self.project))


class RefusalTest(TransferCase):
    def test_a_tag_of_a_file_or_a_tree_is_not_pushed_as_no_commit_would_show_it(self):
        self.use("git@host.invalid:me/todo.git")
        self.change("Key", {".env": "KEY=1\n"})
        git(self.project, "tag", "file", "HEAD:.env")
        git(self.project, "tag", "-am", "v1", "tree", "HEAD^{tree}")
        for tag in ("file", "tree"):
            self.assertIn("no commit", self.refusal("permission_denied", f"origin {tag}"))

    def test_what_an_inner_workspace_hides_is_not_pushed(self):
        self.use("git@host.invalid:me/todo.git")
        self.change("Customers", {"lib/customers.csv": "a\n"})
        self.cli("workspace", "add", "lib", self.project / "lib")
        self.cli("authorize", "--workspace", "lib", "--hide", "*.csv")
        self.refused("secret_file", "request_access", kind="push", workspace="project")

    @posix_only
    def test_a_remote_inside_a_workspace_that_has_moved_behind_a_link_is_refused(self):
        link, moved = self.scratch / "other", self.scratch / "moved"
        link.mkdir()
        self.cli("workspace", "add", "other", link)
        link.rename(moved)
        link.symlink_to(moved)
        self.change("Work")
        self.use(f"ssh://{getpass.getuser()}@host.invalid{moved}/hooked.git")
        self.assertIn(
            "can write to", self.refused("permission_denied", "request_access", kind="push", workspace="project")
        )

    def test_what_a_tap_must_not_send_is_refused_before_the_owner_is_asked(self):
        self.change("Work")
        inside = f"ssh://{getpass.getuser()}@host.invalid{self.project}/hooked.git"
        for url in (self.remote, "file:///srv/x.git", "ext::sh -c id", "ssh://-oProxyCommand=x/y", "h:-x", inside):
            self.use(url)
            self.refusal("permission_denied", "origin")
        self.use("https://good.invalid@evil.invalid/x.git")
        git(self.project, "config", "url.https://real.invalid/.pushInsteadOf", "https://good.invalid@evil.invalid/")
        self.ask("push")
        self.ask("fetch")
        shown = [request["value"] for request in self.cli_json("requests")["requests"]]
        self.assertEqual(shown, ["https://real.invalid/x.git", "https://evil.invalid/x.git"])
        for value in ("origin +main", "origin :main"):
            self.assertIn("cannot force or delete", self.refusal("permission_denied", value))
        self.assertIn("known: origin", self.refusal("not_found", "--force main"))
        self.refusal("invalid_arguments", "origin main:../x")
        self.refusal("invalid_arguments", "origin *", "fetch")
        self.change("Add a key", {"deploy/.env": "KEY=1\n"})
        (self.project / "deploy/.env").unlink()
        self.commit("Remove it again")
        self.cli("authorize", "--secret", ".env")
        self.assertIn("deploy/.env", self.refusal("secret_file", ""))


class HttpTest(TransferCase):
    """The server wants the password that only the owner's credential helper knows."""

    def setUp(self):
        super().setUp()
        self.uploaded, self.paths = {}, []
        running = Listener("127.0.0.1", 0, self.answer).running()
        self.server = f"http://127.0.0.1:{running.__enter__().port}"
        self.addCleanup(running.__exit__, None, None, None)
        self.use(self.server + "/remote.git")
        helper = '[credential]\nhelper = "!f() { echo username=owner; echo password=from-helper; }; f"\n'
        write_tree(self.home, {"work": helper, ".gitconfig": f'[includeIf "gitdir:{self.project}/"]\npath = work\n'})

    def answer(self, request):
        body = request.read(1 << 20)
        self.paths.append(request.path)
        if request.path.startswith("/moved.git"):
            return Response(302).with_headers(("Location", f"/remote.git/info/refs?{request.query}"))
        if request.method == "PUT":
            self.uploaded[request.path[1:]] = body
            return Response(200)
        if base64.b64decode(request.authorization("basic")) != b"owner:from-helper":
            return Response(401).with_headers(("WWW-Authenticate", 'Basic realm="git"'))
        if "/info/lfs/" in request.path:
            wanted = request._replace(read=lambda _: body).json().get("objects", [])
            objects = [{**each, "actions": {"upload": {"href": f"{self.server}/{each['oid']}"}}} for each in wanted]
            return json_response({"objects": objects})._replace(content_type="application/vnd.git-lfs+json")
        env = {"GIT_PROJECT_ROOT": str(self.scratch), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "owner"}
        env.update(PATH_INFO=request.path, QUERY_STRING=request.query, REQUEST_METHOD=request.method)
        env.update(CONTENT_TYPE=request.headers.get("content-type", ""), PATH=os.environ["PATH"])
        output = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        return Response(200, content, head.decode().partition("Content-Type: ")[2].partition("\r")[0])

    def test_the_owners_helper_signs_in_and_lfs_files_go_with_their_commits(self):
        need_program("git-lfs")
        data = b"large" * 1000
        oid = hashlib.sha256(data).hexdigest()
        stored = f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"
        tip = self.change(
            "Art", {"art.bin": f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 5000\n"}
        )
        self.assertIn("not on this machine", self.refusal("not_found", ""))
        self.write({stored: b"other" * 1000})
        self.assertIn("not what its name says", self.tap("push")["note"])
        self.write({stored: data})
        self.assertEqual(self.tap("push")["state"], "approved")
        self.assertEqual((self.tip(self.remote), self.uploaded), (tip, {oid: data}))

    def test_a_redirect_is_not_followed_and_a_password_in_the_address_is_never_shown(self):
        self.use(self.server.replace("//", "//owner:in-the-url@") + "/moved.git")
        url = self.ask("fetch")["approval_url"]
        page, result = Phone().pair(url, self.state).text(url), self.tap("fetch")
        self.assertEqual((result["state"], set(self.paths)), ("failed", {"/moved.git/info/refs"}))
        self.assertNotIn("in-the-url", page + result["note"] + self.bridge.output)
