"""Placing and diffing against plain, slow versions of the same rules."""

import random
import unittest
from unittest import mock

from chatgpt_codex.workspace.history import diff
from chatgpt_codex.workspace.history.diff import hunks
from chatgpt_codex.workspace.patch import match
from chatgpt_codex.workspace.patch.match import Haystack, place
from chatgpt_codex.workspace.patch.model import Hunk, HunkHeader, Line
from chatgpt_codex.workspace.patch.parse import parse
from chatgpt_codex.workspace.patch.textfile import TextFile


def all_ways(lines, wanted, cursor=0):
    """Every way to place the hunks in order, by trying each."""
    if not wanted:
        return {()}
    old, anchor = wanted[0].old, "".join(wanted[0].header.anchors)
    starts = [i for i in range(cursor, len(lines) + 1) if lines[i : i + len(old)] == old]
    starts = [i for i in starts if not wanted[0].at_end or i + len(old) == len(lines)]
    if anchor:
        anchors = [i for i in range(cursor, len(lines)) if lines[i] == anchor]
        starts = {min(i for i in starts if i > a) for a in anchors if starts and starts[-1] > a}
    return {(start, *rest) for start in starts for rest in all_ways(lines, wanted[1:], start + len(old))}


class AlgorithmTest(unittest.TestCase):
    def test_hunks_are_placed_exactly_when_there_is_one_way(self):
        chance, seen = random.Random(3), set()
        for _ in range(5000):
            lines, wanted = chance.choices("abc", k=chance.randint(0, 9)), []
            for _ in range(chance.randint(1, 3)):
                anchor = chance.choice(("", "", "a", "b"))
                old = [Line("-", text) for text in chance.choices("abc", k=chance.randint(not anchor, 2))]
                # These two have a meaning of their own, which the tests of the format hold.
                if old and (old[0].text == anchor or (wanted and wanted[-1].header.anchors == (anchor,))):
                    anchor = ""
                wanted.append(Hunk(HunkHeader(tuple(anchor)), [*old, Line("+", "new")], at_end=chance.random() < 0.1))
            ways = all_ways(lines, wanted)
            placed, misses = place(Haystack("\n".join(lines)), wanted)
            seen.add(min(len(ways), 2))
            if len(ways) == 1:
                self.assertEqual(({tuple(start for start, _ in placed)}, misses), (ways, []), (lines, wanted))
            else:
                self.assertEqual(bool(misses[0].candidates), bool(ways), (lines, wanted))
        self.assertEqual(seen, {0, 1, 2})

    def test_right_line_numbers_give_the_places_that_a_search_gives(self):
        chance, stated = random.Random(5), 0
        for _ in range(3000):
            lines, wanted = chance.choices(["a", "b", ""], k=chance.randint(0, 9)), []
            for start in sorted(chance.choices(range(len(lines) + 2), k=chance.randint(1, 3))):
                old = [Line(chance.choice(" -"), text) for text in lines[start : start + chance.randint(0, 3)]]
                old.insert(chance.randint(0, len(old)), Line("+", "new"))
                wanted.append(Hunk(HunkHeader(start=start), old))
            file = Haystack("".join(line + "\n" for line in lines))
            stated += bool(match._as_stated(file, wanted))
            with mock.patch.object(match, "_as_stated", lambda *_: []):
                searched = place(file, wanted)
            self.assertEqual(place(file, wanted), searched, (lines, wanted))
        self.assertGreater(stated, 1000)

    @mock.patch.object(diff, "_LONG_TEXT", 100)
    @mock.patch("chatgpt_codex.workspace.fs.text._BLOCK", 7)
    def test_a_diff_applied_to_the_old_lines_gives_the_new(self):
        chance = random.Random(4)
        for _ in range(1000):
            words = [f"{n}\n" for n in range(chance.choice((2, 10, 200)))]
            old = chance.choices(words, k=chance.randint(0, 80))
            new = old[:]
            for _ in range(chance.randint(1, 30)):
                start = chance.randint(0, len(new))
                new[start : start + chance.randint(0, 3)] = chance.choices(words, k=chance.randint(0, 3))
            if new != old:
                (file,) = parse("--- a/f\n+++ b/f\n" + "".join(hunks("".join(old), "".join(new))))
                text = TextFile("".join(old).encode(), None, file.hunks)
                self.assertEqual(text.patched(place(text.haystack(), text.hunks)[0]).decode(), "".join(new))

    def test_two_edits_far_apart_in_a_repetitive_file_give_a_short_diff(self):
        old = ["a\n", "b\n"] * 20_000
        new = ["first\n", *old[:-10], "last\n", *old[-10:]]
        self.assertLess(len(list(hunks("".join(old), "".join(new)))), 20)
