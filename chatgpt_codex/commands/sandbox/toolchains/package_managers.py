"""How to ask each package manager which registries it uses. None of these questions needs the network."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from chatgpt_codex.process import ProcessTree

Protocol = Literal["python", "npm", "conda", "cargo", "go", "maven", "gem"]

_ANSWER_SECONDS = 60
_URL = re.compile(r"https?://[^\s'\"`,|<>()\\]+")
_CARGO_PROJECT = '[package]\nname="q"\nversion="0.0.0"\n[lib]\npath="q.rs"\n[dependencies]\nlibc="*"\n[workspace]\n'
_MAVEN_PROJECT = (
    "<project><modelVersion>4.0.0</modelVersion><groupId>q</groupId><artifactId>q</artifactId>"
    "<version>0</version><packaging>pom</packaging></project>"
)
# The list is printed last, as a mirror is set by an init script that adds repositories or rewrites them.
_GRADLE_PROJECT = """
repositories { mavenCentral(); gradlePluginPortal(); if (System.getenv('ANDROID_HOME')) google() }
gradle.projectsEvaluated {
    [repositories, buildscript.repositories, gradle.settings.pluginManagement.repositories].each { list ->
        list.each { if (it.hasProperty('url')) println "repository ${it.url}" }
    }
}
"""
_POETRY_DEFAULT = "from poetry.repositories.pypi_repository import PyPiRepository as R; print(R().url)"


class Question(NamedTuple):
    """A manager's program, and an empty folder to run it in."""

    program: str
    folder: Path
    env: Mapping[str, str]

    def run(self, *arguments: str) -> str:
        """All that it prints. Some answer by failing."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            tree = ProcessTree([self.program, *arguments], cwd=str(self.folder), env=self.env)
            try:
                return tree.process.communicate(timeout=_ANSWER_SECONDS)[0].decode(errors="replace")
            finally:
                tree.stop()
        return ""

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text, "utf-8")
        return name


class Manager(NamedTuple):
    programs: tuple[str, ...]
    """The first that is installed is asked."""
    protocol: Protocol
    ask: Callable[[Question], list[str]]


def wrapper_gradles() -> list[str]:
    """Most owners have Gradle only where its wrapper put it."""
    home = glob.escape(os.environ.get("GRADLE_USER_HOME") or os.path.expanduser("~/.gradle"))
    name = "gradle.bat" if os.name == "nt" else "gradle"
    return sorted(glob.glob(f"{home}/wrapper/dists/*/*/*/bin/{name}"), key=os.path.getmtime, reverse=True)


def _urls(text: str, lines: str = "") -> list[str]:
    """Those on the lines that start with a match of `lines`."""
    return [url for line in text.splitlines() if re.match(lines, line) for url in _URL.findall(line)]


def _pip(question: Question) -> list[str]:
    default = re.search(r"(?s)--index-url <url>.*?\(default:?\s+(\S+)", question.run("install", "--help"))
    more = _urls(question.run("config", "list"), r"(?:global|install|:env:)\.(?:extra-index-url|find-links)=")
    return [*_urls(default[1] if default else ""), *more]


def _uv(question: Question) -> list[str]:
    options = ("--offline", "--no-cache", "--no-header", "--emit-index-url", "--emit-find-links")
    return _urls(question.run("pip", "compile", *options, question.write("empty.in", "")), "--")


def _poetry(question: Question) -> list[str]:
    """Only a project can name a source, and no command prints the default one."""
    python = os.path.join(os.path.dirname(os.path.realpath(question.program)), "python")
    return _urls(question._replace(program=python).run("-c", _POETRY_DEFAULT), "http")


def _conda(question: Question) -> list[str]:
    mamba = "mamba" in os.path.basename(question.program)
    text = question.run("config", *(("list", "--all") if mamba else ("--show",)), "--json")
    try:
        settings = json.JSONDecoder().raw_decode(text, text.find("{"))[0]
    except ValueError:
        return []
    alias = settings.get("channel_alias") or ""
    channels = [settings.get(key) for key in ("channels", "default_channels", "custom_channels", "mirrored_channels")]
    return [url for url in _channel_urls([alias, *channels]) if _URL.fullmatch(url)]


def _channel_urls(value: object) -> Iterator[str]:
    """conda itself prints a channel as an object."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict) and "location" in value:
        yield f"{value.get('scheme')}://{value['location']}"
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _channel_urls(item)


def _npm(question: Question) -> list[str]:
    listed = _urls(question.run("config", "list", "--json"), r'\s*"(?:@[^"]+:)?registry"')
    return [*listed, *_urls(question.env.get("COREPACK_NPM_REGISTRY", ""))]


def _yarn(question: Question) -> list[str]:
    """A project chooses between Yarn 1 and its successors, so the settings of both count."""
    answers = [question.run("config", "get", key) for key in ("registry", "npmRegistryServer")]
    with contextlib.suppress(OSError):
        answers.append(Path("~/.yarnrc.yml").expanduser().read_text("utf-8", "replace"))
    return _urls("\n".join(answers), r"http|\s*npmRegistryServer:")


def _cargo(question: Question) -> list[str]:
    """Given a proxy of no known kind, it dials nothing and says what it would have fetched."""
    question.write("Cargo.toml", _CARGO_PROJECT)
    options = ("net.retry=0", "net.git-fetch-with-cli=false", "net.offline=false", 'http.proxy="none://none"')
    failure = question.run("generate-lockfile", *(f"--config={option}" for option in options))
    urls = _urls(failure, r"\s*(?:failed to (?:download|fetch)|Updating)")
    home = question.env.get("CARGO_HOME") or os.path.expanduser("~/.cargo")
    with contextlib.suppress(OSError):
        urls += _urls(Path(home, "config.toml").read_text("utf-8", "replace"), r"[^#]*\b(?:index|registry)\s*=")
    variables = "\n".join(map("=".join, question.env.items()))
    urls += _urls(variables, r"CARGO_REGISTRIES_\w+_INDEX=")
    return [url.removesuffix("config.json") for url in urls]


def _go(question: Question) -> list[str]:
    proxies = _urls(question.run("env", "GOPROXY"), r"\S+$")
    checksums = question.run("env", "GOSUMDB").strip()
    named = re.fullmatch(r"([\w-]+(?:\.[\w-]+)+)(?:\+\S*)?", checksums)
    return [*proxies, *([f"https://{named[1]}"] if named else _urls(checksums, r"\S+ http"))]


def _maven(question: Question) -> list[str]:
    question.write("pom.xml", _MAVEN_PROJECT)
    log = question.run("--offline", "--batch-mode", "-X", f"-Dmaven.repo.local={question.folder}", "validate")
    return _urls(log, r"\[DEBUG\] Repositories \(")


def _gradle(question: Question) -> list[str]:
    question.write("settings.gradle", "")
    question.write("build.gradle", _GRADLE_PROJECT)
    return _urls(question.run("--offline", "--no-daemon", "--quiet", "help"), "repository ")


def _gem(question: Question) -> list[str]:
    return _urls(question.run("sources", "--list"), "http")


MANAGERS = (
    Manager(("pip3", "pip"), "python", _pip),
    Manager(("uv",), "python", _uv),
    Manager(("poetry",), "python", _poetry),
    Manager(("conda",), "conda", _conda),
    Manager(("micromamba", "mamba"), "conda", _conda),
    Manager(("npm",), "npm", _npm),
    Manager(("pnpm",), "npm", _npm),
    Manager(("yarn",), "npm", _yarn),
    Manager(("cargo",), "cargo", _cargo),
    Manager(("go",), "go", _go),
    Manager(("mvn",), "maven", _maven),
    Manager(("gradle",), "maven", _gradle),
    Manager(("gem",), "gem", _gem),
)
