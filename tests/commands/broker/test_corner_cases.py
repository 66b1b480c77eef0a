"""The broker and its journal on rare orders of events. None depends on the back end."""

import os
import subprocess

from commands.broker.promises import LARGE, BrokerCase
from support import git, need_program, snapshot

EXCHANGE = "import ctypes; exit(ctypes.CDLL(None).renameat2(-100, b'file', -100, b'e/HEAD', 2))"
DROP_FIRST = "import sys; steps = open(sys.argv[1]).readlines(); open(sys.argv[1], 'w').writelines(steps[1:])"
KILLED_WRITERS = """
import os, signal, time
for number in range(150):
    if not (child := os.fork()):
        while True:
            os.makedirs("node_modules/d", exist_ok=True)
            os.rmdir("node_modules/d")
    time.sleep(number % 10 / 3000)
    os.kill(child, signal.SIGKILL)
    time.sleep(0.002)
    os.wait()
"""
LEASE = """
import fcntl, os, signal
signal.signal(signal.SIGIO, signal.SIG_IGN)
with open("a.txt") as file:
    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    try:
        os.truncate("a.txt", 0)
    except BlockingIOError:
        print("busy")
os.truncate("a.txt", 1)
"""


class CornerCases(BrokerCase):
    backend = "landlock"

    def test_no_kind_of_head_or_folder_of_hooks_lets_a_setting_in(self):
        self.commit()
        self.write({".git/hooks/pre-commit.d/lint": "own", "evil": "[core]\nfsmonitor = x\n", "file": "ref: refs/a"})
        self.output("mkdir -p d/refs/a e/HEAD; ln -s refs/a d/HEAD; cp evil e/config")
        self.assert_all_fail(
            "cp evil d/config",
            self.python(EXCHANGE),
            "cp evil .git/hooks/pre-commit.d/lint",
            "mkfifo .git/packed-refs",
        )

    def test_the_broker_outlives_callers_that_are_killed(self):
        self.assertEqual(self.output(f"{self.python(KILLED_WRITERS)}\necho alive > a; cat a"), "alive\n")

    def test_a_lease_does_not_hold_up_the_broker(self):
        self.write({"a.txt": "old"})
        self.assertEqual(self.output(self.python(LEASE)), "busy\n")
        self.assertEqual((self.read("a.txt"), self.undo(), self.read("a.txt")), (b"o", ["a.txt"], b"old"))

    def test_a_large_file_that_one_job_moves_and_another_removes_comes_back(self):
        self.write({"large.db": bytes(LARGE)})
        with self.running("mv large.db moved.db", chat="a"):
            self.run_command("rm moved.db", chat="b")
        self.assertEqual((self.undo(chat="b"), self.undo(chat="a")), (["moved.db"], ["large.db", "moved.db"]))
        self.assertEqual((self.project / "large.db").stat().st_size, LARGE)

    def test_undo_leaves_what_may_be_the_only_copy_of_an_unsaved_file(self):
        self.write({"large.db": bytes(LARGE), "a.txt": "old"})
        self.output("mv large.db moved.db; echo row >> moved.db; echo new > a.txt")
        self.assertEqual(self.undo(), ["a.txt"])
        self.assertEqual((self.project / "moved.db").stat().st_size, LARGE + 4)

    def test_a_state_folder_on_a_small_disk_holds_up_no_removal_or_undo(self):
        self.write({"large.db": bytes(LARGE), "medium.db": bytes(1 << 20), "a.txt": "old"})
        disk, script = self.scratch / "disk", 'mount -t tmpfs -o size=4m none "$0" && exec "$@"'
        disk.mkdir()
        self.env["CHATGPT_CODEX_HOME"] = str(disk / "state")
        self.wrapper = [need_program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, disk]
        filler = self.bridge.as_it_sees(disk) / "filler"
        with self.running(then="rm large.db medium.db && echo new > a.txt") as result:
            subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=1k"], capture_output=True)
            os.truncate(filler, filler.stat().st_size - (500 << 10))
        self.assertIn("`large.db`, `medium.db`", self.notes(result))
        filler.unlink()
        self.output(f"truncate -s {LARGE} made.db; echo > b.txt")
        undone = self.call("undo_changes")
        self.assertEqual(undone["changed_files"], ["b.txt"])
        self.assertIn("`made.db`", self.notes(undone))
        self.assertEqual((self.undo(), self.read("a.txt")), (["a.txt"], b"old"))

    def test_a_new_repository_stays_once_the_owner_has_added_to_it(self):
        for name, arguments in (("tagged", ("tag", "v1")), ("packed", ("gc", "-q"))):
            self.output(f"git init -q {name} && cd {name} && echo a > a && git add a && git commit -qm first")
            git(self.project / name, *arguments)
            self.assertIn(f"{name}/.git/", self.refused("conflict", "undo_changes"))
            self.assertEqual(git(self.project / name, "log", "--format=%s"), "first\n")

    def test_a_bare_repository_comes_back_and_a_new_one_goes(self):
        git(self.project, "init", "-q", "--bare", "remote.git")
        before = snapshot(self.project)
        for command in ("mv remote.git moved", "rm -r remote.git", "git init -q --bare new.git"):
            self.output(command)
            self.undo()
            self.assertEqual(snapshot(self.project), before, command)

    def test_undo_makes_no_bare_repository_of_a_folder_with_settings(self):
        for number, (name, then) in enumerate((("config", ":"), ("hooks/update", ":"), ("config", "mkdir HEAD"))):
            self.write({f"{number}/HEAD": "ref: refs/heads/main\n"})
            removal = self.run_command(f"cd {number}; rm HEAD; {then}; touch other")["checkpoint"]
            self.output(f"cd {number}; mkdir hooks; printf '[core]\\nfsmonitor = x' > {name}")
            self.assertEqual(self.undo(checkpoint=removal), [f"{number}/other"])

    def test_a_repository_is_copied_with_its_config_if_that_is_harmless(self):
        self.write({"src/a.txt": "a"})
        self.commit()
        copies = "cp -a n copy && tar cf $TMPDIR/t n && mv n $TMPDIR && tar xf $TMPDIR/t && mv $TMPDIR/n back"
        self.assertEqual(
            self.output(f"git sparse-checkout set src && git worktree add -q tree; git init -q n; {copies}"), ""
        )
        self.assertIn(b"sparseCheckout", self.read(".git/worktrees/tree/config.worktree"))
        self.assertEqual(
            {b"bare = false" in self.read(f"{name}/.git/config") for name in ("n", "copy", "back")}, {True}
        )
        self.assert_all_fail("git init $TMPDIR/e; git -C $TMPDIR/e config core.pager x; cp -a $TMPDIR/e .")
        self.assertFalse((self.project / "e/.git/config").exists())

    def test_several_gits_write_their_pointers_at_once(self):
        self.commit()
        self.output(
            "mkdir .git/modules; for n in $(seq 12); do git init -q --separate-git-dir .git/modules/$n s$n & done; wait"
        )
        self.assertEqual(len(list(self.project.glob("s*/.git"))), 12)

    def test_the_owners_git_settings_come_back_whatever_the_program_that_removed_them_is_called(self):
        self.commit()
        self.write({".git/hooks/pre-push": "own", ".git/info/exclude": "own", ".git/description": "own"})
        git(self.project, "remote", "add", "origin", "https://example.com/own")
        for name in (".git/hooks/pre-push", ".git/config", ".git/info/exclude", ".git/description"):
            before = self.read(name)
            self.output(f"cp $(command -v rm) $TMPDIR/git; $TMPDIR/git {name}")
            self.assertEqual((self.undo(), self.read(name)), ([".git"], before))

    def test_what_an_editor_writes_for_git_is_not_undone(self):
        self.write({"a.txt": "1"})
        self.commit()
        self.write({"a.txt": "2"})
        self.commit("second")
        result = self.run_command(
            "GIT_SEQUENCE_EDITOR='sed -i s/pick/reword/' GIT_EDITOR='echo better >' git rebase -qi HEAD~"
        )
        self.assertEqual((result["exit_code"], result.get("changed_files", [])), (0, []), result)

    def test_a_rebase_that_the_owner_continues_runs_nothing_of_the_chats(self):
        for content in "123":
            self.write({"a.txt": content})
            self.commit(content)
        todo = ".git/rebase-merge/git-rebase-todo"
        self.output("git rebase -q -x 'echo x >> .git/inside' HEAD~2 2>&1")
        self.assertEqual(self.read(".git/inside"), b"x\nx\n")
        self.output("GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi -s ort -x 'touch ran' HEAD~2 2>&1")
        self.output(f"(cat {todo}; echo ' x touch ran') > $TMPDIR/t; cp $TMPDIR/t {todo}")
        self.assert_all_fail(
            f"echo 'exec touch ran' >> {todo}",
            f"ln {todo} alias",
            "echo x/../evil > .git/s; trap 'rm .git/s' EXIT; mv .git/s .git/rebase-merge/strategy",
            "mkdir .git/sequencer; git config -f .git/sequencer/opts options.strategy x/../evil",
        )
        self.output("git config -f .git/sequencer/opts options.strategy ort; rm -r .git/sequencer")
        said = ""
        for _ in range(4):
            said += subprocess.run(
                ["git", "rebase", "--continue"], cwd=self.project, capture_output=True
            ).stderr.decode()
        self.assertIn("runs only in the sandbox", said)
        self.assertEqual([(self.project / name).exists() for name in ("ran", todo)], [False, False])

    def test_everyday_rebases_and_cherry_picks_work(self):
        for name in "abcd":
            self.write({name: name})
            self.commit(name)
        editor = self.python(DROP_FIRST)
        git(self.project, "clone", "-q", ".", "clone")
        for command, log in (
            ("echo 2 > c; git commit -qa --fixup HEAD~; git rebase -qi --autosquash -X theirs HEAD~3", "d c b a"),
            (f"GIT_SEQUENCE_EDITOR='{editor}' git rebase -qi HEAD~3", "d c a"),
            ("git switch -qc picked HEAD~2; git cherry-pick -X ours --strategy ort ..main", "d c a"),
            ("git switch -qc pulled HEAD~2; git commit -qm e --allow-empty; git pull -qr clone", "e d c b a"),
            (
                "GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi HEAD~2; mkdir copy; cp -a .git copy/ && "
                "git -C copy rebase --abort && git rebase --continue",
                "e d c b a",
            ),
        ):
            self.output(command)
            self.assertEqual(git(self.project, "log", "--format=%s").split(), log.split(), command)

    def test_modes_and_times_that_are_set_through_a_descriptor_are_undone(self):
        self.write({"a.txt": "old", "tool": "new"})
        (self.project / "tool").chmod(0o751)
        before = snapshot(self.project)
        self.output("cp -p tool a.txt; cp -p tool b.txt")
        self.assertEqual((self.project / "a.txt").stat().st_mode & 0o777, 0o751)
        self.assertEqual((self.undo(), snapshot(self.project)), (["a.txt", "b.txt"], before))

    def test_a_submodule_cannot_be_pointed_at_a_folder_that_later_becomes_a_link(self):
        git(self.project, "init", "-q", "source")
        self.write({"source/a.txt": "a"})
        git(self.project / "source", "add", "-A")
        git(self.project / "source", "commit", "-qm", "start")
        git(self.project, "init", "-q")
        self.output("git -c protocol.file.allow=always submodule add -q ./source library && git commit -qm add")
        self.output("git mv library lib && git commit -qm move && git submodule -q deinit lib 2> /dev/null")
        self.assertEqual(self.output("git submodule -q update --init 2> /dev/null && cat lib/a.txt"), "a")
        self.run_command(f"git -C lib config core.worktree ../../../later; ln -s {self.home} later")
        git(self.project / "lib", "reset", "-q", "--hard")
        git(self.project, "-c", "protocol.file.allow=always", "submodule", "add", "./source", "deps/owners")
        self.assert_all_fail(f"mv deps/owners moved; ln -s {self.home} deps/owners", "rmdir deps; mv later deps")
        self.assertNotIn("a.txt", os.listdir(self.home))
