"""The only code that runs git or reads its settings."""

from chatgpt_codex.workspace.git.config import (
    Setting,
    format_settings,
    owner_attributes_file,
    owner_config_files,
    owner_ignore_file,
    parse_config,
)
from chatgpt_codex.workspace.git.config_keys import refused_keys
from chatgpt_codex.workspace.git.credentials import holds_credential, with_credentials, without_credentials
from chatgpt_codex.workspace.git.private import PrivateRepository, private_repository
from chatgpt_codex.workspace.git.repository import (
    SMALL_BYTES,
    Repository,
    find_repository,
    read_small,
    require_repository,
)
from chatgpt_codex.workspace.git.run import Git, require_recent

__all__ = [
    "SMALL_BYTES",
    "Git",
    "PrivateRepository",
    "Repository",
    "Setting",
    "find_repository",
    "format_settings",
    "holds_credential",
    "owner_attributes_file",
    "owner_config_files",
    "owner_ignore_file",
    "parse_config",
    "private_repository",
    "read_small",
    "refused_keys",
    "require_recent",
    "require_repository",
    "with_credentials",
    "without_credentials",
]
