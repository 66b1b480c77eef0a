"""Copy the package under PREFIX/share and write its launcher into PREFIX/bin. Run by install.sh and install.ps1."""

import compileall
import os
import shlex
import shutil
import sys
from pathlib import Path

ENTRY = "import sys\n\nfrom chatgpt_codex.cli.main import main\n\nif __name__ == '__main__':\n    sys.exit(main())\n"


def install(prefix):
    library, programs = prefix / "share" / "chatgpt-codex", prefix / "bin"
    package, entry = library / "chatgpt_codex", library / "chatgpt-codex.py"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(Path(__file__).resolve().parents[1] / "chatgpt_codex", package)
    compileall.compile_dir(package, quiet=1)
    entry.write_text(ENTRY)
    programs.mkdir(exist_ok=True)
    if sys.platform == "win32":
        launcher = programs / "chatgpt-codex.cmd"
        launcher.write_text(f'@"{sys.executable}" "%~dp0..\\{entry.relative_to(prefix)}" %*\n', encoding="oem")
    else:
        launcher = programs / "chatgpt-codex"
        launcher.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(entry)])} "$@"\n'))
        launcher.chmod(0o755)
    print(f"Installed {launcher}")
    if sys.platform != "win32" and str(programs) not in os.get_exec_path():
        print(f"Add {programs} to your PATH to run it by name.")


if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036 - this is where an old Python is told so
        sys.exit("chatgpt-codex needs Python 3.9 or newer.")
    install(Path(sys.argv[1]).resolve())
