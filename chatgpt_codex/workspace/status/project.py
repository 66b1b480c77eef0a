"""What a project's own files say about working on it: instructions, skills, and how to test it."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Collection

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.text import codec_of, escape_invalid_bytes
from chatgpt_codex.workspace.status.results import Instructions

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")

_INSTRUCTION_BYTES = 8192
_MANIFEST_BYTES = 1 << 18
_SKILL_FOLDERS = (".agents/skills", ".codex/skills", ".claude/skills", "skills")
_DESCRIBED_SKILLS = 5
_MOST_SKILLS = 15
_MOST_SCRIPTS = 8
_SCRIPT_CHARACTERS = 60
_CHECKING = re.compile(r"(?:test|lint|type-?check|check|build|dev|start)$")
_NODE_DEPENDENCIES = re.compile(r'"(?:d|devD)ependencies"\s*:\s*\{\s*"')
_WINDOWS = sys.platform == "win32"

_PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt", "requirements-dev.txt")
_PACKAGE_MANAGERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run"}
_TEST_COMMANDS = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "gradlew": ".\\gradlew test" if _WINDOWS else "./gradlew test",
    "build.gradle": "gradle test",
    "build.gradle.kts": "gradle test",
    "pom.xml": "mvn test",
    "Package.swift": "swift test",
    "mix.exs": "mix test",
    "deno.json": "deno test",
    ".rspec": "bundle exec rspec",
}


def instructions(paths: PathSandbox) -> Instructions | None:
    for name in INSTRUCTION_FILES:
        if text := _start_of(paths, name, 4 * _INSTRUCTION_BYTES + 8).replace("\r\n", "\n"):
            shown = text.encode()[:_INSTRUCTION_BYTES].decode(errors="ignore")
            if shown == text:
                return {"path": name, "content": text, "next_line": None}
            shown = shown[: shown.rfind("\n") + 1] or shown
            return {"path": name, "content": shown, "next_line": shown.count("\n") + 1}
    return None


def skills(paths: PathSandbox) -> list[str]:
    """Each skill's file, and for the first few what they are for."""
    found: list[str] = []
    for folder in _SKILL_FOLDERS:
        for name in sorted(_names_in(paths, folder))[: _MOST_SKILLS - len(found)]:
            path = f"{folder}/{name}/SKILL.md"
            if text := _start_of(paths, path, 2000):
                description = re.search(r"(?m)^description:\s*(?:[>|][+-]?\s+)?[\"']?(.{1,80})", text)
                described = len(found) < _DESCRIBED_SKILLS
                found.append(
                    escape_invalid_bytes(path) + (f": {description[1].strip()}" if description and described else "")
                )
    return found


def virtual_environment(folder: str) -> str | None:
    """The name of the Python virtual environment in `folder`."""
    names = (".venv", "venv", "env", ".env")
    return next((name for name in names if os.path.isfile(os.path.join(folder, name, "pyvenv.cfg"))), None)


def likely_install_command(paths: PathSandbox, in_virtual_environment: bool) -> str | None:
    """For a project whose own folder of dependencies is missing, as in a fresh clone."""
    names = set(_names_in(paths, ""))
    if names.isdisjoint(("node_modules", ".pnp.cjs")) and _NODE_DEPENDENCIES.search(_start_of(paths, "package.json")):
        manager = _package_manager(names).split()[0]
        return "npm ci" if manager == "npm" and "package-lock.json" in names else f"{manager} install"
    if in_virtual_environment:
        return None
    if "uv.lock" in names and _is_installed("uv"):
        return "uv sync"
    wanted = [f"-r {name}" for name in _PYTHON_MANIFESTS if name.endswith(".txt") and name in names]
    manifest = _start_of(paths, "pyproject.toml")
    if "setup.py" in names or re.search(r"(?m)^\[project\]", manifest):
        extras, groups = (
            _test_lists(manifest, table) for table in ("project.optional-dependencies", "dependency-groups")
        )
        wanted += [
            f'-e ".[{extras[0]}]"' if extras else "-e .",
            *(f"--group {name}" for name in groups[:1] if not extras),
        ]
    if not wanted:
        return None
    python, pip = ("python", ".venv\\Scripts\\python -m pip") if _WINDOWS else ("python3", ".venv/bin/pip")
    upgrade = f"{pip} install -U pip && " * wanted[-1].startswith("--group")
    # Before Python 3.13 a new environment does not hide itself from git.
    ignore = "" if _WINDOWS else "echo '*' > .venv/.gitignore && "
    return f"{python} -m venv .venv && {ignore}{upgrade}{pip} install {' '.join(wanted)}"


def _test_lists(manifest: str, table: str) -> list[str]:
    """The keys in a table of pyproject.toml that are likely to list what the tests need, the likeliest first."""
    found, section = set(), ""
    for heading, key in re.findall(r"(?m)^(?:\[+([\w.-]+)|([\w.-]+) *=)", manifest):
        section = heading or section
        found.add(f"{section}.{key}")
    return [name for name in ("test", "tests", "testing", "dev") if f"{table}.{name}" in found]


def likely_test_command(paths: PathSandbox, in_virtual_environment: bool) -> str | None:
    names = set(_names_in(paths, ""))
    test_script = _package_scripts(paths).get("test") if "package.json" in names else None
    if test_script and "no test specified" not in test_script:
        return f"{_package_manager(names)} test"
    known = next((command for name, command in _TEST_COMMANDS.items() if name in names), None)
    if known:
        return known
    python = "python" if in_virtual_environment or _WINDOWS else "python3"
    if arguments := _python_tests(paths, names):
        return f"{python} {arguments}"
    target = re.search(r"(?m)^(test|check) *:", _start_of(paths, "Makefile"))
    return f"make {target[1]}" if target else None


def scripts(paths: PathSandbox) -> list[str]:
    """The scripts of package.json, as `name: command`. Those that check a change come first."""
    found = sorted(_package_scripts(paths).items(), key=lambda script: not _CHECKING.match(script[0]))
    lines = [" ".join(f"{name}: {command}".split()) for name, command in found[:_MOST_SCRIPTS]]
    return [
        escape_invalid_bytes(line if len(line) <= _SCRIPT_CHARACTERS else line[:_SCRIPT_CHARACTERS] + "…")
        for line in lines
    ]


def _package_scripts(paths: PathSandbox) -> dict[str, str]:
    try:
        found = json.loads(_start_of(paths, "package.json"))["scripts"].items()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
    return {name: command for name, command in found if isinstance(command, str)}


def _package_manager(names: Collection[str]) -> str:
    """The one that wrote the lock file, if it is installed. npm runs the same scripts."""
    locked = (tool for lock, tool in _PACKAGE_MANAGERS.items() if lock in names)
    return next((tool for tool in locked if _is_installed(tool.split()[0])), "npm")


def _is_installed(program: str) -> bool:
    import shutil

    return shutil.which(program) is not None


def _python_tests(paths: PathSandbox, names: Collection[str]) -> str | None:
    folder = next((name for name in ("tests", "test") if name in names), "")
    inside = _names_in(paths, folder)
    manifests = (_start_of(paths, name) for name in _PYTHON_MANIFESTS if name in names)
    if "pytest.ini" in names or "conftest.py" in (*names, *inside) or any("pytest" in text for text in manifests):
        return "-m pytest"
    if "manage.py" in names:
        return "manage.py test"
    if "runtests.py" in inside:
        return f"{folder}/runtests.py".lstrip("/")
    sample = min((name for name in inside if re.fullmatch(r"test.*\.py|.*_test\.py", name)), default=None)
    if sample is None:
        return None
    if "unittest" not in _start_of(paths, f"./{folder}/{sample}"):
        return "-m pytest"
    return f"-m unittest discover -s {folder}" if folder else "-m unittest"


def _start_of(paths: PathSandbox, path: str, size: int = _MANIFEST_BYTES) -> str:
    """Nothing if read_file would refuse the file: instructions that link to a secret stay secret."""
    try:
        with paths.open(paths.resolve(path)) as file:
            data = file.read(size)
    except (BridgeError, OSError):
        return ""
    return escape_invalid_bytes(codec_of(data).decode(data))


def _names_in(paths: PathSandbox, path: str) -> list[str]:
    try:
        with paths.folder(paths.resolve(path)) as folder:
            return [entry.name for entry in folder.entries()]
    except (BridgeError, OSError):
        return []
