import random
import re
import unittest

from chatgpt_codex.codex.artifacts import read_page
from chatgpt_codex.limits import json_size
from chatgpt_codex.planner.states import TRANSITIONS
from support import ROOT, ScratchCase


class Table(unittest.TestCase):
    def test_the_manual_lists_every_cause_with_its_state_and_whether_a_retry_helps(self):
        text = (ROOT / "docs/planner.md").read_text(encoding="utf-8").partition("## States")[2].partition("## ")[0]
        documented = {
            cause: (state, {"yes": True, "no": False, "": None}[helps])
            for state, causes, helps in re.findall(r"(?m)^\| `(\w+)` \| (.*?) \|.*\| ?(\w*) \|$", text)
            for cause in re.findall(r"\w+", causes)
        }
        self.assertEqual(documented, {cause.value: (to.target, to.retryable) for cause, to in TRANSITIONS.items()})


class Paging(ScratchCase):
    def test_pages_fit_and_join_to_the_whole_text(self):
        chance, path = random.Random(1), self.project / "artifact"
        for _ in range(100):
            data = b"".join(chance.choices([b"a", b'"', b"\0", b"\n", b"\xff", "中".encode(), "😀".encode()], k=300))
            path.write_bytes(data)
            pages = [read_page(path, 0, 100)]
            while pages[-1]["next_offset"] is not None:
                pages.append(read_page(path, pages[-1]["next_offset"], 100))
            self.assertLessEqual(max(json_size(page["content"]) for page in pages), 100)
            self.assertEqual("".join(page["content"] for page in pages), data.decode(errors="backslashreplace"))
