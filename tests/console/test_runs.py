from console.browser import PageCase
from support import git, wait_until
from support.planner import PlannerCase, add
from support.scripted_model import escalate, review, run, say


class RunsTest(PageCase, PlannerCase):
    def test_the_owner_reviews_and_lands_runs(self):
        owner, summary = self.owner, "Wrote three files. " * 300 + "The end."
        self.write({"cart.py": "total = 0\n"})
        self.commit()
        checks = [{"name": "compile", "command": "true"}]
        three = self.task(
            run("echo 'total = 1' > cart.py; echo a > a.txt; echo b > b.txt"), say(summary), validations=checks
        )
        row = "#" + three["run_id"]
        self.open_console()

        with self.subTest("a completed run waits first, with all that it did"):
            self.assert_shown(
                f"#waiting {row}", summary, "a.txt, b.txt, cart.py", "✓ compile", "still outside “project”"
            )
            self.assertEqual(owner("return page.title()"), "(1) chatgpt-codex")
            (self.worktree_of(three) / "a.txt").write_text("by hand\n")
            owner.press("Diff", row)
            self.assert_shown(f"{row} .diff", "3 files changed", "total = 1", "by hand")
            self.assertIn("-total = 0\n+total = 1", self.cli("runs", "show", three["run_id"]).stdout)
            owner.press("Apply", row)
            self.assert_shown("#notice", "Files changed: 3")
            self.assertEqual(self.read("a.txt"), b"by hand\n")
            self.assertIn("+total = 1", self.cli_json("runs", "show", three["run_id"])["diff"])

        with self.subTest("a question gets the owner's own answer"):
            asked = self.task(say("Which database?"))
            row = "#" + asked["run_id"]
            self.assert_shown(row, "Codex asks", "Which database?")
            owner.press("Send answer", row)
            self.assert_shown("#notice", "Write an answer first")
            self.model.play(
                run("mkdir migrations; touch migrations/1.sql; echo psycopg > requirements.txt"), say("Ok.")
            )
            owner("await page.getByLabel('Your answer').fill('Postgres'); await poll()")
            owner.press("Send answer", row)
            self.assert_shown(row, "Migrations change", "Dependencies may change", "project")
            self.assert_shown(f"{row} .diff", "psycopg")
            self.assertIn("The answer: Postgres", self.heard())

        with self.subTest("gates are in Chinese, and a double click approves one"):
            owner.press("中文")
            self.assert_shown(row, "依赖可能有变更", "需要批准")
            self.assertNotRegex(owner.see(row), "Dependencies|needs_approval")
            owner.press("English")
            owner("await button('Approve').dblclick({delay: 100})")
            self.assert_shown("#notice", "Approved.")
            owner("await poll(); await page.mouse.down(); await page.mouse.up(); await poll(); await rest()")
            self.assertEqual([gate["kind"] for gate in self.cli_json("gates")["gates"]], ["migrations"])
            owner.press("Approve", ".gate:has-text('Migrations')")
            owner.press("Keep on a branch", row)
            self.assert_shown("#notice", "Kept on the branch")
            self.assertEqual(
                git(self.project, "show", f"chatgpt-codex/{asked['run_id']}:requirements.txt"), "psycopg\n"
            )

        with self.subTest("a run at work can be cancelled, and then discarded"):
            held = self.held_task(add("half.txt"))
            row = "#" + held["run_id"]
            self.assert_shown(f"#working {row}", "Codex is working")
            owner.press("Cancel", row)
            self.assert_shown(f"#waiting {row}", "cancelled", "half.txt")
            owner.press("Discard", row)
            owner.press("Discard", "dialog")
            self.assert_shown("#notice", "Discarded.")
            self.assertFalse((self.project / "half.txt").exists())
        self.release()

        with self.subTest("a request to leave the sandbox can be rejected, and warnings are shown"):
            step = self.task(escalate("echo outside", "It needs more."), say("Gave up."))
            row = "#" + step["run_id"]
            self.assert_shown(row, "run this outside the sandbox", "echo outside", "It needs more.", "all your rights")
            owner.press("Reject", row)
            wait_until(lambda: self.look(step)["state"] == "completed_with_warnings")
            self.assert_shown(row, "Codex changed no file.", "completed, with warnings")

        with self.subTest("findings are shown, and every run is listed"):
            found = self.task(review(("cart.py", 1, 1, "Off by one")), adapter_profile="codex-review")
            owner.view("runs")
            self.assert_shown("#" + found["run_id"], "Off by one", "cart.py:1", "P1")
            self.assertEqual(len(owner.texts("main .item")), 5)
