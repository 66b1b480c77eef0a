#!/usr/bin/env python3
"""Run the endurance tests at full size: 100,000 calls, 330 kills, a full disk, and fuzzing. It needs Linux.

`scripts/test.py` runs the same tests at a small share of the size.
"""

import argparse
import subprocess
import sys
import time

import devtools

PARTS = ("load", "kills", "input", "proxy", "documents", "secrets")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"which to run: {', '.join(PARTS)} (default: all)")
    parser.add_argument("--seed", type=int, default=int(time.time()), help="repeats an earlier run (default: new)")
    options = parser.parse_args()
    print(f"Seed {options.seed}", flush=True)
    env = {**devtools.test_environment(), "CHATGPT_CODEX_TEST_FULL": "1", "CHATGPT_CODEX_TEST_SEED": str(options.seed)}
    commands = [[sys.executable, "-m", "unittest", "-v", f"endurance.test_{part}"] for part in options.parts or PARTS]
    return max(subprocess.run(command, cwd=devtools.ROOT, env=env).returncode != 0 for command in commands)


if __name__ == "__main__":
    sys.exit(main())
