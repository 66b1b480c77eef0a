"""What does not depend on how the sandbox is built, and what holds with less than a full one."""

from commands.secret_watch import promises
from commands.secret_watch.promises import EAGER, MASKED, SAVED, SECRET, SecretCase
from support import git, wait_until


class WithTheBroker(SecretCase):
    backend = "landlock"

    def test_what_a_chat_wrote_is_open_to_it_until_the_owner_changes_it(self):
        self.write({".env.example": "API_KEY=\n"})
        self.output("cp .env.example .env && echo DEBUG=yes-please >> .env && sed -i s/please/sir/ .env")
        self.assertEqual(self.output("cat .env"), "API_KEY=\nDEBUG=yes-sir\n")
        self.call("apply_patch", patch="--- a/.env\n+++ b/.env\n@@ -2 +2 @@\n-DEBUG=yes-sir\n+DEBUG=no-sir\n")
        self.assertEqual(self.output("cat .env; rm .env"), "API_KEY=\nDEBUG=no-sir\n")
        self.assertEqual([self.undo(), self.undo()], [[".env"]] * 2)
        self.assertEqual(self.call("read_file", path=".env")["files"][0]["content"], "API_KEY=\nDEBUG=yes-sir\n")
        self.assert_all_fail("ln .env alias")
        self.write({".env": SAVED})
        self.assertIn("request_access", self.refused("secret_file", "read_file", path=".env"))
        self.refused("secret_file", "write_file", path=".env", content="", overwrite=True)
        self.assert_all_fail("touch .env", "echo >> .env", "mv .env other.env", "rm .env")
        self.assertEqual(self.output("cp .env copy.env; cat copy.env"), MASKED)

    def test_build_output_goes_with_its_copy_of_a_secret_and_a_folder_moves_with_its_own(self):
        copies = ("target/release/.env", ".next/standalone/.env")
        self.write({".gitignore": "target\n.next\ndist\n", "api/keys/id.key": SECRET, "dist/only.key": SECRET})
        self.write(dict.fromkeys((".env", "api/.env", *copies), SAVED))
        self.assertEqual(self.output("rm -rf target .next && mv api server && cat server/.env"), MASKED)
        self.assertFalse((self.project / "target").exists() or (self.project / ".next").exists())
        self.undo()
        self.assertEqual(self.read("api/.env"), SAVED.encode())
        self.output("mkdir env node_modules; touch env/pyvenv.cfg; mv api env/api")
        self.assert_all_fail("rm -r dist", "rm -r env/api/keys", "mv env node_modules", "cat env/api/keys/id.key")
        self.assertEqual(self.output("cat env/api/.env"), MASKED)

    def test_a_job_that_read_the_editors_draft_is_stopped_and_its_copies_are_taken_away(self):
        self.write({"held.txt": "before"})
        job = self.start_job(self.python(EAGER.replace("print(found.hex(), flush=True)", ""), "draft.tmp"))
        self.write({"draft.tmp": SAVED})
        wait_until((self.project / "copy.txt").exists)
        (self.project / "draft.tmp").replace(self.project / ".env")
        result = self.call("read_job", job_id=job)
        self.assertEqual(result["ended_by"], "replaced")
        self.assert_clean(result, self.run_command("cat *.txt $TMPDIR/* ~/*.txt"), self.call("show_changes"))
        self.undo()
        self.assertEqual((self.read("held.txt"), self.read(".env")), (b"before", SAVED.encode()))

    def test_a_command_that_read_withheld_values_is_told_and_granted_ones_are_redacted(self):
        self.write({".env": SAVED, "api/.env": SAVED})
        self.assertEqual(self.run_command("ls -a").keys() & {"notes", "approval_url"}, set())
        result = self.run_command(". api/.env; echo $API_KEY $PORT")
        self.assertEqual(result["output"], "withheld-secret 3000\n")
        self.assertRegex(self.notes(result), r"`api/.env` is secret.* for API_KEY\.")
        self.assertNotIn("`.env`", self.notes(result))
        self.assertIn("approval_url", result)
        self.assertIn("approval_url", self.run_command("rm .env"))
        self.cli("authorize", "--secret", "api/*")
        self.assertEqual(self.output(". api/.env; echo $API_KEY ${#API_KEY} $PORT"), "[secret] 12 3000\n")

    def test_a_file_that_a_file_tool_made_is_open_to_commands(self):
        self.call("write_file", path="a/.env", content="KEY=from-the-chat\n")
        self.assertEqual(self.output("cat a/.env"), "KEY=from-the-chat\n")

    def test_a_secret_is_withheld_on_a_disk_that_reports_no_changes(self):
        self.env["CHATGPT_CODEX_WATCH"] = "off"
        self.assert_eager_job_learns_nothing("new/.env", lambda name: self.write({name: SAVED}))


class GitSettings(SecretCase):
    backend = "bubblewrap"
    address = f"https://ada:{SECRET}@git.example.com/app.git"
    configs = ("mirror.git/config", "team.inc", ".git/own.inc")
    dump = f"cat {' '.join(configs)} | od -An -tx1 | tr -d ' \\n'"

    def setUp(self):
        super().setUp()
        self.write({"readme": "", "team.inc": "", "app/config": "password = documented"})
        git(self.project, "init", "-q")
        git(self.project, "init", "-q", "--bare", "mirror.git")
        for name in ("../team.inc", "own.inc"):
            git(self.project, "config", "--add", "include.path", name)

    def save_passwords(self):
        for config in self.configs:
            git(self.project, "config", "-f", config, "remote.origin.url", self.address)

    def test_a_bare_repository_and_an_included_file_show_no_password(self):
        self.output("git -C mirror.git config user.name A && git -C mirror.git config user.name B")
        self.save_passwords()
        self.assertEqual(self.output(self.dump).count(b"ada:secret-1@".hex()), 3)
        self.assertEqual(self.output("git -C mirror.git config user.name; git status -s readme"), "B\n?? readme\n")
        self.assert_all_fail("mv team.inc plain", "rm mirror.git/HEAD; mv mirror.git/config plain")
        for config in self.configs:
            self.refused("secret_file", "read_file", path=config)
        self.assertFalse(self.call("search_text", query="ada:")["matches"])
        self.assertTrue(self.call("search_text", query="documented")["matches"])
        self.assert_clean(self.run_command(self.dump))

    def test_nor_one_that_is_saved_there_during_a_job(self):
        with self.running(then=self.dump) as result:
            self.save_passwords()
            self.output("true")
        self.assert_clean(result)

    def test_a_draft_that_is_named_after_a_secret_is_one(self):
        drafts = (
            "id.key___jb_tmp___",
            "secrets.yaml.Xk3fQa",
            ".secrets.json.aBcDeF",
            "prod.env.tmp.41.1700",
            ".netrc.aBcDeF",
        )
        self.write({**dict.fromkeys(drafts, SAVED), "secrets.yaml.sample": "a", "api.key.svelte": "b"})
        self.assert_clean(self.run_command(f"cat {' '.join(drafts)}"))
        self.assertEqual(self.output("cat secrets.yaml.sample api.key.svelte"), "ab")


class Links(SecretCase):
    backend = "bubblewrap"

    def test_an_ordinary_name_can_lead_anywhere(self):
        self.output("mkdir -p .venv/bin sub; ln -s /bin/sh .venv/bin/python; ln -s /usr usr; ln -s .. sub/up")
        self.assertEqual(self.output("readlink .venv/bin/python usr sub/up").split(), ["/bin/sh", "/usr", ".."])

    def test_a_secrets_name_can_lead_only_to_another(self):
        self.write({"plain": "", "app/readme": "", "folder/readme": ""})
        self.commit()
        self.cli("authorize", "--hide", "conf/prod.yml")
        self.output(
            "ln -s plain link; mkdir made node_modules; ln -s ../plain made/prod.yml; "
            "git update-index --add --cacheinfo 120000,$(printf plain | git hash-object -w --stdin),id.key"
        )
        targets = ("plain", "missing", "node_modules/.env", "~/.env", ".aws/a/../../plain")
        self.assert_all_fail(
            *(f"ln -s {target} .env" for target in targets),
            *(f"ln -s folder {name}" for name in (".aws", ".docker", "conf")),
            *("mv link .env", "ln -P link .env", "cp -P link .env", "ln -s testing t12.env", "mv made conf"),
            "git checkout -- id.key",
        )
        added = "diff --git a/.env b/.env\nnew file mode 120000\n--- /dev/null\n+++ b/.env\n@@ -0,0 +1 @@\n+plain\n"
        moved = "diff --git a/link b/.env\nrename from link\nrename to .env\n"
        for patch in (added + "\\ No newline at end of file\n", moved):
            self.assertIn("can be a link only", self.refused("secret_file", "apply_patch", patch=patch))
        self.output("ln -s ../.env app/.env && mv app web")
        self.write({"web/.env": SAVED})
        self.assertEqual(self.output("cat web/.env"), MASKED)

    def test_what_a_committed_link_leads_to_is_secret_and_stays_so(self):
        self.write({"readme": ""})
        self.commit()
        self.output(
            "git update-index --add --cacheinfo 120000,$(printf conf/plain | git hash-object -w --stdin),.env && "
            "mkdir conf && git commit -qm link"
        )
        self.bridge.kill()
        git(self.project, "checkout", "-q", ".")
        self.write({".env": SAVED})
        self.serve()
        self.refused("secret_file", "read_file", path="conf/plain")
        self.output("git rm -q .env")
        self.bridge.kill()
        self.serve()
        self.refused("secret_file", "read_file", path="conf/plain")
        self.assertFalse(self.call("search_text", query="API_KEY")["matches"])
        self.assert_all_fail("cat conf/plain", "mv conf/plain other", "mv conf other")
        self.cli("authorize", "--secret", "conf/plain")
        self.assertIn("API_KEY", self.output("cat conf/plain"))

    def test_a_secret_is_hidden_wherever_a_folders_link_or_marker_would_put_it(self):
        self.write({".gitignore": "node_modules\nenv\n", "node_modules/p/test/own.key": "public"})
        self.output(
            "mkdir -p node_modules/x/y/z .git/x env/deep; touch env/pyvenv.cfg; "
            "ln -s node_modules/x/y a; ln -s .git/x b; ln -s node_modules/x/hop c; ln -s y/z node_modules/x/hop"
        )
        self.write(dict.fromkeys(("a/.env", "b/id.key", "c/id.key", "env/deep/id.key"), SAVED))
        dump = "cat node_modules/x/y/.env .git/x/id.key node_modules/x/y/z/id.key env/deep/id.key | od -An -tx1"
        for command in ("true", "rm a b c", "mv node_modules/x node_modules/w; cat node_modules/w/y/.env"):
            self.assert_clean(self.run_command(f"{command}; {dump} | tr -d ' \\n'"))
        self.assertEqual(self.output("cat node_modules/p/test/own.key"), "public")

    def test_a_running_job_learns_nothing_through_a_link_whoever_makes_it(self):
        def link_then_save(name):
            (self.project / ".env").symlink_to(name)
            wait_until(lambda: list(self.state.glob("links/*.json")))
            self.write({".env": SAVED})

        self.assert_eager_job_learns_nothing("plain", link_then_save)
        first = "mkdir -p node_modules/x/y; ln -s node_modules/x/y config"
        save = lambda _: self.write({"config/id.key": SAVED})  # noqa: E731
        self.assert_eager_job_learns_nothing("node_modules/x/y/id.key", save, first)

    def test_the_search_that_meets_a_link_shows_nothing_of_its_target(self):
        self.write({"conf/dev": SAVED, "web/readme": ""})
        (self.project / "web/.env").symlink_to("../conf/dev")
        self.assertFalse(self.call("search_text", query="API_KEY", include_ignored=True)["matches"])
        self.write({"conf/prod": SAVED})
        (self.project / "web/id.key").symlink_to("../conf/prod")
        self.assertFalse(self.call("search_text", query="API_KEY")["matches"])

    def test_a_job_may_link_to_a_package_that_holds_a_key(self):
        self.write({".gitignore": "node_modules\n", "node_modules/p/test/own.key": "public"})
        result = self.run_command("ln -s node_modules/p vendor; while [ -s vendor/test/own.key ]; do :; done")
        self.assertNotIn("ended_by", result)
        self.assertTrue((self.project / "vendor").is_symlink())

    def test_only_packages_and_build_output_lead_into_the_private_home(self):
        self.write({".gitignore": "bazel-*\n"})
        self.output("mkdir -p ~/x env/bin node_modules; cp /bin/true ~/x/python; ln -s ~/x/python env/bin/python")
        self.output("ln -s ~/x bazel-out; ln -s ~/x node_modules/x")
        self.assert_all_fail(
            "ln -s ~/x config", "ln -s ~/later config", "ln -s bazel-out config", "mv bazel-out config"
        )


class BesideAnotherJob(SecretCase):
    backend = "bubblewrap"

    def test_each_job_has_the_secrets_of_the_rules_that_it_began_with(self):
        self.write({".env": SAVED, "notes.txt": "old"})
        first = self.start_job("echo waiting; until [ -e stop ]; do sleep 0.05; done")
        self.cli("authorize", "--secret", ".env", "--hide", "notes.txt")
        with self.running(then=". ./.env; echo ${#API_KEY}; od -An -tx1 notes.txt | tr -d ' \\n'") as result:
            self.replace("notes.txt")
            self.output("true")
        self.assertIn("waiting\n12\n", result["output"])
        self.assert_clean(result)
        (self.project / "stop").touch()
        self.assertFalse(self.call("read_job", job_id=first)["running"])


class WithoutTheBroker(SecretCase):
    backend = "bubblewrap"
    test_a_deleted_secret_stays_gone = promises.Promises.test_a_secret_that_is_deleted_as_a_command_starts_stays_gone

    def setUp(self):
        super().setUp()
        self.env["CHATGPT_CODEX_BROKER"] = "off"
        self.cli("authorize", "--accept", "new-settings")

    def test_a_replaced_secret_is_hidden_again(self):
        self.write({".env": "OLD=1\n"})
        with self.running(then="cat .env") as result:
            self.replace(".env")
            self.output("true")
        self.assertEqual(result["output"], "waiting\n" + MASKED)


class WithoutMounts(SecretCase):
    backend = "landlock"

    def test_a_job_is_stopped_by_the_first_secret_and_the_next_needs_consent(self):
        self.env["CHATGPT_CODEX_SANDBOX"] = "landlock-only"
        self.cli("authorize", "--accept", "metadata", "localhost")
        job = self.start_job(self.python(EAGER, ".env"))
        self.write({".env": SAVED})
        result = self.call("read_job", job_id=job)
        self.assertEqual(result["ended_by"], "replaced")
        self.assert_clean(result, self.call("search_text", query=SECRET.encode().hex())["matches"])
        self.assertIn("secrets", self.refused("consent_required", "exec_command", command="true"))
