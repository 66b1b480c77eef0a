"""A guardrail against destructive slips, judged by command words alone. The boundary is the sandbox, not this."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from chatgpt_codex.commands.policy.build_outputs import BuildOutputs
from chatgpt_codex.commands.policy.shell_parser import WRITES_TO, simple_commands
from chatgpt_codex.errors import BridgeError

_MAX_WRAPPERS = 16
_ASK = "If it is needed, ask the user to run it."
_REFUSED_PROGRAMS = {
    "changes privileges": "sudo sudoedit su doas pkexec run0 runuser runas gsudo",
    "shuts down or restarts the machine": "shutdown reboot halt poweroff telinit stop-computer restart-computer",
    "rewrites a disk": "mkfs mke2fs mkswap newfs fdisk sfdisk cfdisk gdisk sgdisk parted wipefs blkdiscard diskpart "
    "format-volume clear-disk initialize-disk remove-partition",
}
_HARM_OF = {program: harm for harm, programs in _REFUSED_PROGRAMS.items() for program in programs.split()}
_POWER_VERBS = {"poweroff", "reboot", "halt", "suspend", "hibernate", "kexec", "0", "6"}
_DISK = re.compile(r"/dev/(?:[shv]d[a-z]|xvd|nvme|mmcblk|r?disk|mapper/|md\d|dm-\d)|\\\\\.\\physicaldrive", re.I)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_KEYWORDS = frozenset(("if", "then", "else", "elif", "while", "until", "do", "!", "{"))
_WINDOWS_SHELLS = ("cmd", "powershell", "pwsh")
_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "ksh", "fish", *_WINDOWS_SHELLS))
# Programs that run the rest of their line, and those of their options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "busybox", "call", "caffeinate", "command", "nohup", "setsid", "start"), ""),
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "ionice": "-c -n",
    "nice": "-n",
    "stdbuf": "-i -o -e",
    "time": "-f -o",
    "timeout": "-s -k --signal --kill-after",
    "watch": "-n",
    "xargs": "-I -n -P -L -d -a -s -E",
}
_GIT_VALUE_OPTIONS = "-C -c --git-dir --work-tree --namespace"
_DELETERS = frozenset(("rm", "remove-item", "ri", "rd", "rmdir", "del", "erase"))


class CommandPolicy:
    def __init__(self, root: Path, posix: bool = True) -> None:
        self._root = root
        self._posix = posix

    def check(self, command: str, cwd: str = "") -> None:
        """Refuse `command`, run in the workspace's folder `cwd`, if any part of it is destructive."""
        _check_line(command, self._posix, 0, BuildOutputs(self._root, cwd))


def starts_shell(command: str) -> bool:
    return any(_program_of(words[0]) in _SHELLS for words in simple_commands(command))


def _program_of(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower().lstrip("@")
    return name.removesuffix(".exe").removesuffix(".com")


def _check_line(text: str, posix: bool, depth: int, outputs: BuildOutputs) -> None:
    for clause in simple_commands(text, posix):
        if words := list(itertools.dropwhile(_KEYWORDS.__contains__, clause)):
            outputs.follow(words)
            _check_command(words, posix, depth, outputs)


def _check_command(words: Sequence[str], posix: bool, depth: int, outputs: BuildOutputs) -> None:
    words = list(itertools.dropwhile(lambda word: word in _KEYWORDS or _ASSIGNMENT.match(word), words))
    if not words:
        return
    program, arguments = _program_of(words[0]), words[1:]
    if depth > _MAX_WRAPPERS:
        raise _refusal(program, "is wrapped too deeply to check", "Write it more plainly.")
    if program in _SHELLS or program == "eval":
        _check_line(_script_of(program, arguments), program not in _WINDOWS_SHELLS, depth + 1, outputs)
    elif program in _DELETERS:
        _check_deletion(program, arguments, posix, outputs)
    elif program == "git":
        _check_git(_after_options(arguments, _GIT_VALUE_OPTIONS))
    elif harm := _harm(program, arguments):
        raise _refusal(" ".join(words[:2]) if program == WRITES_TO else program, harm, _ASK)
    else:
        for inner in _wrapped(program, arguments):
            _check_command(inner, posix, depth + 1, outputs)


def _check_deletion(program: str, arguments: Sequence[str], posix: bool, outputs: BuildOutputs) -> None:
    options, targets = _split_options(arguments)
    if posix and program == "rm":
        sweeping = _has(options, "rR", "--recursive") and _has(options, "f", "--force")
    else:
        switches = "".join(word.lower() for word in targets if re.fullmatch("(?:/[A-Za-z])+", word))
        targets = [word for word in targets if not re.fullmatch("(?:/[A-Za-z])+", word)]
        given = " " + " ".join(options).lower()
        sweeping = ("/s" in switches and "/q" in switches) or (" -r" in given and re.search(" -r?f", given) is not None)
    kept = [target for target in targets or ["{}"] if sweeping and not outputs.holds(target)]
    if kept:
        harm = f"by force and recursively deletes `{kept[0][:200]}`, which is no build output, cache or temp file"
        raise _refusal(program, harm, "Delete it without force (`rm -r`), or with a patch.")


def _harm(program: str, arguments: Sequence[str]) -> str | None:
    first = next((word.lower() for word in arguments if not word.startswith("-")), "")
    if program in ("systemctl", "loginctl", "init") and first in _POWER_VERBS:
        return _HARM_OF["reboot"]
    written = {"dd": [word[3:] for word in arguments if word.startswith("of=")]}.get(program, arguments)
    if (
        program.startswith(("mkfs.", "newfs_"))
        or (program in (WRITES_TO, "dd", "shred", "tee") and any(map(_DISK.match, written)))
        or (program == "diskutil" and first.startswith(("erase", "partition", "reformat", "zero", "secureerase")))
        or (program == "format" and re.fullmatch("[a-z]:", first))
    ):
        return _HARM_OF["mkfs"]
    return _HARM_OF.get(program)


def _check_git(words: Sequence[str]) -> None:
    verb = words[0] if words else ""
    options, operands = _split_options(words[1:])
    if verb == "reset" and "--hard" in options:
        raise _refusal("git reset --hard", "discards uncommitted work", "Use undo_changes, or `git stash`.")
    if _has(options, "n", "--dry-run"):
        return
    if verb == "clean" and _has(options, "f", "--force"):
        raise _refusal("git clean -f", "deletes untracked files for good", "Delete the files by name.")
    unguarded = [option for option in options if not option.startswith(("--force-w", "--force-i"))]
    forced = _has(unguarded, "f", "--force") or _has(options, "", "--mirror") or any(o[:1] == "+" for o in operands)
    if verb == "push" and forced:
        raise _refusal("git push --force", "overwrites shared history", "Use `--force-with-lease`, without `+`.")


def _wrapped(program: str, arguments: Sequence[str]) -> Sequence[Sequence[str]]:
    """The commands that this one runs."""
    if program == "find":
        clauses = [list(words) for ends, words in itertools.groupby(arguments, _ends_clause) if not ends]
        return clauses[1:]
    if program not in _WRAPPERS or (program == "command" and _has(arguments[:1], "vV", "--help")):
        return []
    return [_after_options(arguments, _WRAPPERS[program])[program == "timeout" :]]


def _ends_clause(word: str) -> bool:
    return word in ("-exec", "-execdir", "-ok", "-okdir", ";", "+")


def _script_of(shell: str, arguments: Sequence[str]) -> str:
    if shell == "eval":
        return " ".join(arguments)
    for index, word in enumerate(arguments):
        if shell in _WINDOWS_SHELLS and word.lower() in ("/c", "/k", "-c", "-command"):
            return " ".join(arguments[index + 1 :])
        if word.startswith("-") and _has([word], "c", "--command"):
            return "".join(_after_options(arguments[index + 1 :], "")[:1])
    return ""


def _after_options(words: Sequence[str], value_options: str) -> Sequence[str]:
    index, takes_value = 0, value_options.split()
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in takes_value else 1
    return words[index:]


def _split_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    end = words.index("--") if "--" in words else len(words)
    options = [word for word in words[:end] if word.startswith("-")]
    return options, [*(word for word in words[:end] if not word.startswith("-")), *words[end + 1 :]]


def _has(options: Sequence[str], letters: str, long: str) -> bool:
    short = "".join(option for option in options if re.fullmatch("-[A-Za-z]+", option))
    return any(letter in short for letter in letters) or any(option.startswith(long) for option in options)


def _refusal(what: str, harm: str, advice: str) -> BridgeError:
    return BridgeError("command_refused", f"Nothing ran: `{what[:200]}` {harm}. {advice}")
