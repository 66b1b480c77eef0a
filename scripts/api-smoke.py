#!/usr/bin/env python3
"""`chatgpt-codex api-smoke`, from a checkout."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from chatgpt_codex.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["api-smoke", *sys.argv[1:]]))
