"""`python3 -m chatgpt_codex`."""

import sys

from chatgpt_codex.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
