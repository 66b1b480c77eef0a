"""Safe access to one file: paths, secrets, folders and text."""

from chatgpt_codex.workspace.fs.authored import AuthoredContent
from chatgpt_codex.workspace.fs.content import MAX_FILE_BYTES, is_folder, look, own_umask
from chatgpt_codex.workspace.fs.dependencies import DEPENDENCY_FOLDERS, UNSEARCHED_FOLDERS, is_installed, is_unsearched
from chatgpt_codex.workspace.fs.directory import DirHandle, is_link, open_dir
from chatgpt_codex.workspace.fs.globs import Globs
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.removal import remove_tree
from chatgpt_codex.workspace.fs.secret_links import EXPOSING_LINK, exposes_secrets, is_passed_over
from chatgpt_codex.workspace.fs.secrets import TOOL_SETTINGS, SecretRules, fold, is_git_data, is_tool_setting
from chatgpt_codex.workspace.fs.settings import SettingKind, may_be_setting, setting_kind
from chatgpt_codex.workspace.fs.stat_key import read_one
from chatgpt_codex.workspace.fs.text import SNIFF_BYTES, codec_of, escape_invalid_bytes, is_binary

__all__ = [
    "DEPENDENCY_FOLDERS",
    "EXPOSING_LINK",
    "MAX_FILE_BYTES",
    "SNIFF_BYTES",
    "TOOL_SETTINGS",
    "UNSEARCHED_FOLDERS",
    "AuthoredContent",
    "DirHandle",
    "Globs",
    "PathSandbox",
    "SecretRules",
    "SettingKind",
    "codec_of",
    "escape_invalid_bytes",
    "exposes_secrets",
    "fold",
    "is_binary",
    "is_folder",
    "is_git_data",
    "is_installed",
    "is_link",
    "is_passed_over",
    "is_tool_setting",
    "is_unsearched",
    "look",
    "may_be_setting",
    "open_dir",
    "own_umask",
    "quoted",
    "read_one",
    "remove_tree",
    "setting_kind",
]
