"""The pieces of work. Their inputs are drawn from the tree by a seed, and every answer is checked."""

import collections
import itertools
import random
import re
import statistics
import subprocess
import time
from pathlib import Path

SEARCHES = 12
CALLS = 200
MOST_HITS = 20
"""Few enough that every product returns them all."""
NO_LITERAL = [r"\b[A-Z]{19}\b", r"\b[a-f0-9]{57}\b", r"\b[a-z]{27}\b"]


def git(tree, *arguments):
    return subprocess.run(["git", "-C", tree, *arguments], capture_output=True, text=True, errors="replace").stdout


def median_ms(work, cases, check=lambda case, reply: True):
    times = []
    for case in cases:
        started = time.perf_counter()
        reply = work(case)
        times.append(time.perf_counter() - started)
        if not check(case, reply):
            raise RuntimeError(f"a wrong answer for {case}: {reply[:400]}")
    return statistics.median(times) * 1000


class Works:
    def __init__(self, tree, seed):
        self.tree, self.random = tree, random.Random(seed)
        files = git(tree, "ls-files").splitlines()
        self.files = len(files)
        self.sources = [path for path in files if path.endswith(".py") and "/." not in path]
        self.random.shuffle(self.sources)
        by_size = sorted(self.sources[:2000], key=lambda path: abs((tree / path).stat().st_size - 11_000))
        self.file = next(filter(self.line_to_edit, by_size))
        self.line = self.line_to_edit(self.file)
        counts = collections.Counter(Path(path).name for path in files)
        self.names = [path for path in self.sources if counts[Path(path).name] <= MOST_HITS][:SEARCHES]
        words = self.words()
        self.first, *self.plain = itertools.islice(words, SEARCHES + 1)
        self.regexes = [
            (rf"def\s+{word}\(", self.holding(rf"def\s+{word}\(")) for word, _ in itertools.islice(words, SEARCHES)
        ]
        self.folded = [(word.upper(), paths) for word, paths in itertools.islice(words, SEARCHES)]
        self.unanchored = [(regex, self.holding(regex)) for regex in NO_LITERAL]

    def line_to_edit(self, path):
        text = (self.tree / path).read_text()
        return next((line for line in re.findall(r"(?m)^ *def \w+\([\w, :>)-]*$", text) if text.count(line) == 1), None)

    def holding(self, regex):
        """The Python files that git finds it in; none if there are too many to ask for."""
        hits = [line.partition(":")[0] for line in git(self.tree, "grep", "-IP", regex).splitlines()]
        return {path for path in hits if path.endswith(".py") and "/." not in path} if len(hits) <= MOST_HITS else set()

    def words(self):
        seen = set()
        for path in itertools.cycle(self.sources):
            names = sorted(set(re.findall(r"def (\w{6,})\(", (self.tree / path).read_text(errors="replace"))) - seen)
            if names:
                seen.add(word := self.random.choice(names))
                if self.holding(f"(?i){word}"):
                    yield word, self.holding(word)

    def search(self, product, cases, **options):
        def names_every_file(case, reply):
            return all(path.encode() in reply for path in case[1])

        return median_ms(lambda case: product.search(case[0], **options), cases, names_every_file)

    def searches(self, product):
        return {
            "word": self.search(product, self.plain),
            "regex": self.search(product, self.regexes, regex=True),
            "case": self.search(product, self.folded, ignore_case=True),
            "find": median_ms(
                lambda path: product.find(Path(path).name),
                self.names,
                lambda path, reply: Path(path).name.encode() in reply,
            ),
        }

    def rest(self, product):
        edited = self.line + "  # edited"
        edits = [(self.line, edited), (edited, self.line)] * (CALLS // 2)

        def is_edited(edit, reply):
            return edit[1] + "\n" in (self.tree / self.file).read_text()

        return {
            "no literal": self.search(product, self.unanchored, regex=True),
            "read": median_ms(product.read, [self.file] * CALLS, lambda _, reply: self.line.encode() in reply),
            "patch": median_ms(lambda edit: product.patch(self.file, *edit), edits, is_edited),
            "run": median_ms(
                product.run, ["true"] * 30, lambda _, reply: re.search(rb"(?i)exit.?(code)?\W{0,3}0", reply)
            ),
        }

    def review(self, product):
        """Status, diff and undo, each right after an edit, so that no answer is merely remembered."""
        times = collections.defaultdict(list)
        for number in range(SEARCHES):
            product.patch(self.file, self.line, f"{self.line}  # {number}")
            for tool in ("workspace_status", "show_changes", "undo_changes"):
                times[tool].append(median_ms(product.call, [tool], lambda _, reply: self.file.encode() in reply))
        return {tool: statistics.median(values) for tool, values in times.items()}

    def git_status(self):
        return median_ms(lambda _: git(self.tree, "status"), range(SEARCHES))
