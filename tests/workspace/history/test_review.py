import random
import time

from chatgpt_codex.workspace.history import Author
from chatgpt_codex.workspace.history.delta import DELTA_BYTES, apply_delta, make_delta
from commands.broker.promises import BrokerCase
from support import git
from workspace.history.helpers import CHAT, HistoryCase


def changed_lines(page):
    return [line for line in page.diff.splitlines() if line[0] in "+-" and line[:3] not in ("+++", "---")]


class ReviewTest(HistoryCase):
    def put(self, path, text, author=CHAT):
        return self.history.write_file(author, path, text, overwrite=True).checkpoint

    def diff(self, checkpoint):
        return self.history.review.diff_of_checkpoint(checkpoint, 0)

    def test_a_delta_gives_back_the_new_bytes(self):
        draw = random.Random(1)
        for _ in range(2000):
            old, new = (bytes(draw.choices(b"ab\0", k=draw.randrange(7))) for _ in range(2))
            self.assertEqual(apply_delta(old, make_delta(old, new)), new)

    def test_a_commands_diff_outlasts_the_owners_edit_and_leaves_out_secrets_and_git(self):
        self.write({"f": "1\n", ".git/config": "[core]\n"})
        with self.command():
            self.write({"f": "2\n", ".env": "KEY=hunter2\n", ".git/config": "[core]\nhunter3\n"})
        self.write({"f": "mine\n"})
        page = self.diff(self.outcome.checkpoint)
        self.assertEqual((changed_lines(page), page.guessed), (["-1", "+2"], ["f"]))
        self.assertNotIn(b"hunter2", self.stored())

    def test_a_file_made_secret_leaves_the_diff_and_the_store(self):
        checkpoint = self.put("plans.txt", "the-hidden-plan\n")
        self.cli("workspace", "add", "project", self.project)
        self.cli("authorize", "--hide", "plans.txt")
        self.assertEqual(self.diff(checkpoint).diff, "")
        self.put("other.txt", "x\n")
        self.assertNotIn(b"the-hidden-plan", self.stored())

    def test_a_result_too_large_to_store_comes_from_the_disk_or_a_later_change_or_is_named(self):
        line = "x" * DELTA_BYTES
        first = self.put("large", f"{line}1\n")
        self.assertEqual(changed_lines(self.diff(first))[-1][-2:], "x1")
        second = self.put("large", f"2{line}\n")
        self.write({"large": "mine\n"})
        self.assertEqual(changed_lines(self.diff(first))[-1][-2:], "x1")
        self.assertEqual(self.diff(second)[:3], ("", None, ["large"]))

    def test_a_chats_day_leaves_out_other_authors_and_what_was_undone(self):
        self.put("f", "a\n")
        self.put("f", "b\n")
        self.put("f", "b\ntheirs\n", Author("other", "Claude"))
        self.put("f", "c\ntheirs\n")
        self.undo(self.put("g", "gone\n"))
        review, end = self.history.review, time.time() + 1
        self.assertEqual(changed_lines(review.diff_of_chat(CHAT.id, 0, end, 0)), ["+b", "-b", "+c"])
        chats = [(chat.author, len(chat.checkpoints)) for chat in review.chats(0, end)]
        self.assertEqual(chats, [("ChatGPT", 3), ("Claude", 1)])

    def test_a_huge_diff_comes_in_pages_of_whole_files(self):
        for number in range(3):
            self.put(f"f{number}", f"{number}" * DELTA_BYTES + "\n")
        first = self.history.review.diff_of_chat(CHAT.id, 0, time.time() + 1, 0)
        rest = self.history.review.diff_of_chat(CHAT.id, 0, time.time() + 1, first.next_offset)
        self.assertEqual([line[:2] for page in (first, rest) for line in changed_lines(page)], ["+0", "+1", "+2"])
        self.assertIsNone(rest.next_offset)


class CardTest(BrokerCase):
    backend = "bubblewrap"

    def test_the_card_shows_no_file_of_a_deleted_repository(self):
        git(self.project, "init", "-q", "tool")
        git(self.project / "tool", "remote", "add", "origin", "https://example.com/tool")
        self.write({"tool/main.py": "1\n"})
        self.output("rm -r tool")
        work = self.bridge.mcp("show_work")["_meta"]["chatgpt-codex/work"]
        self.assertNotIn("example.com", work["diff"])
        self.assertEqual([file["path"] for file in work["files"]], ["tool/main.py"])
