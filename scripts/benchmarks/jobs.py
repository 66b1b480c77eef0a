"""Whole jobs through the bridge, each beside the bare tool on the same tree."""

import os
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import devtools
from benchmarks.products import OursByActions, OursByMcp
from benchmarks.works import git

RUNS = 3
FILE = "copy0/README.rst"
SED = "git grep -lz 'from django.db' -- '*.py' | xargs -0 sed -i 's/from django.db/from  django.db/'"
INSTALL = "install -q --no-index --no-deps wheels/*.whl"
LARGE_FILES, LARGE_BYTES = 8, 30 << 20
TOOLS = ["pytest==8.4.2", "click==8.3.0"]


def seconds(work, *arguments, **keywords):
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


class Jobs:
    """Each method gives our seconds, and those that they are compared with."""

    def __init__(self, product):
        self.product, self.tree = product, product.tree

    def bare(self, command):
        env = {**os.environ, **self.product.env, "HOME": str(self.product.home)}
        subprocess.run(command, shell=True, cwd=self.tree, env=env, check=True, capture_output=True)

    def run(self, command):
        reply = self.product.call("exec_command", command=f"{command} && echo $((6 * 7))-ended", wait_seconds=39)
        assert b"42-ended" in reply, reply[-2000:]

    def both(self, command, reset):
        return [(self.bare(reset), seconds(work, command))[1] for work in (self.run, self.bare)]

    def sed(self):
        return self.both(SED, "git checkout . && sync")

    def undo(self):
        self.bare("git checkout . && sync")
        self.run(SED)
        ours = seconds(self.product.call, "undo_changes")
        assert not git(self.tree, "status", "--short")
        self.bare(SED)
        return ours, seconds(self.bare, "git checkout .")

    def patch(self):
        patch = self.product.home / "patch"
        self.bare(f"git checkout . && {SED} && git diff > {patch} && git checkout . && sync")
        ours = seconds(self.product.call, "apply_patch", patch=patch.read_text())
        self.bare("git checkout . && sync")
        theirs = seconds(self.bare, f"git apply {patch}")
        self.bare("git checkout .")
        return ours, theirs

    def read_during_edit(self):
        for number in range(LARGE_FILES):
            (self.tree / f"large{number}").write_bytes(os.urandom(LARGE_BYTES))
        patch = "".join(f"*** Delete File: large{number}\n" for number in range(LARGE_FILES))
        other, edits, reads = self.product.second_client(), [], []
        patch = f"*** Begin Patch\n{patch}*** End Patch"
        editing = threading.Thread(target=lambda: edits.append(seconds(other.call, "apply_patch", patch=patch)))
        editing.start()
        while editing.is_alive():
            reads.append(seconds(self.product.read_as_new_chat, FILE))
            time.sleep(0.005)
        return max(reads), edits[0]

    def tests(self):
        return self.both("cd click && PYTHONPATH=src python -m pytest -q --deselect tests/test_utils.py", "true")

    def pip(self):
        return self.both(f"pip --python .venv/bin/python {INSTALL}", "rm -rf .venv; python -m venv --without-pip .venv")

    def pip_target(self):
        return self.both(f"pip {INSTALL} --target .venv/packages", "rm -rf .venv")

    def npm(self):
        return self.both("cd web && npm ci --offline --ignore-scripts --cache .cache", "rm -rf web/node_modules")


ROWS = [
    ("A `sed` over a few thousand files, ÷ the same bare", Jobs.sed, 1.5),
    ("A patch of those files, ÷ `git apply`", Jobs.patch, 3),
    ("Undoing that `sed`, ÷ `git checkout .`", Jobs.undo, 2),
    ("The slowest read by another chat during an edit that deletes 240 MB, ÷ that edit", Jobs.read_during_edit, 0.1),
    ("click's tests, ÷ bare", Jobs.tests, 1.05),
    ("`pip install` of Django into a virtual environment, ÷ bare", Jobs.pip, 1.25),
    ("The same with `--target`, which installs in the temp folder and then moves, ÷ bare", Jobs.pip_target, 1.25),
    ("`npm ci`, ÷ bare", Jobs.npm, 1.25),
]


def add_projects(tree, programs):
    """A test suite, and packages to install with no network."""
    shutil.copytree(devtools.small_tree(), tree / "click")
    (tree / "web").mkdir()
    for name in ("package.json", "package-lock.json"):
        shutil.copy(devtools.DEV / "npm" / name, tree / "web")
    devtools.run("npm", "ci", "--silent", "--ignore-scripts", "--cache", ".cache", cwd=tree / "web")
    devtools.run(programs / "pip", "download", "-q", "--no-deps", "--dest", tree / "wheels", "django==5.2.7")
    (tree / ".git/info/exclude").write_text("/click\n/web\n/wheels\n/.venv\n")


def first_command(product):
    status = statistics.median(seconds(git, product.tree, "status", "--short") for _ in range(RUNS))
    return seconds(product.run, "true"), status


def measure(tree, only=None):
    """`tree` holds copies of Django, committed."""
    programs = devtools.environment("jobs", TOOLS)
    os.environ["PATH"] = os.pathsep.join([str(programs), os.environ["PATH"]])
    add_projects(tree, programs)
    rows = [row for row in ROWS if not only or row[1].__name__ in only]
    results = {}
    for kind in (OursByMcp, OursByActions):
        with tempfile.TemporaryDirectory(dir=tree.parent) as home:
            product = kind(programs, tree, Path(home))
            with product.running(FILE):
                results[kind] = [first_command(product)]
                for _, work, _ in rows:
                    runs = [work(Jobs(product)) for _ in range(RUNS)]
                    results[kind].append([statistics.median(side) for side in zip(*runs)])
    lines = ["| Work, seconds | MCP | Actions | Compared with | Ratio | Target |\n|---|--:|--:|--:|--:|--:|"]
    for (title, _, target), mcp, actions in zip(
        [("The first command, ÷ `git status`", None, 4), *rows], *results.values()
    ):
        theirs, ratio = (mcp[1] + actions[1]) / 2, max(mcp[0] / mcp[1], actions[0] / actions[1])
        missed = " (missed)" * (ratio > target)
        lines.append(f"| {title} | {mcp[0]:.2f} | {actions[0]:.2f} | {theirs:.2f} | {ratio:.2f} | {target}{missed} |")
    return lines
