"""The endurance tests run at a small share of their full size, unless `scripts/endurance.py` asks for all of it."""

import contextlib
import os
import random
import sys
import unittest
from pathlib import Path

FULL = bool(os.environ.get("CHATGPT_CODEX_TEST_FULL"))
SEED = int(os.environ.get("CHATGPT_CODEX_TEST_SEED", "1"))

linux_only = unittest.skipUnless(sys.platform == "linux", "reads /proc")


def size(short, full):
    return full if FULL else short


def chance(*salt):
    return random.Random(repr((SEED, *salt)))


def report(text):
    if FULL:
        sys.stderr.write(f"\n    {text}\n")


def vitals(bridge):
    """A bridge's resident and peak megabytes, threads and descriptors."""
    folder = Path("/proc", str(bridge.process.pid))
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    number = {name: int(status[name].split()[0]) for name in ("VmRSS", "VmHWM", "Threads")}
    return {
        "megabytes": number["VmRSS"] // 1024,
        "peak": number["VmHWM"] // 1024,
        "threads": number["Threads"],
        "descriptors": len(os.listdir(folder / "fd")),
    }


def processes_under(folder):
    """The command lines of the processes that name `folder` there or in their environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (process / "cmdline").read_bytes()
            if os.fsencode(folder) in command + (process / "environ").read_bytes():
                found.append(command)
    return found


def update(path, old, new):
    return f"*** Update File: {path}\n@@\n-{old}\n+{new}\n"


def envelope(*sections):
    return f"*** Begin Patch\n{''.join(sections)}*** End Patch\n"
