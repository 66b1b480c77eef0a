"""Which files exist, and which changed."""

from chatgpt_codex.workspace.inventory.entries import ProtectedPaths, read_entries
from chatgpt_codex.workspace.inventory.inventory import Inventory, installed_folders

__all__ = ["Inventory", "ProtectedPaths", "installed_folders", "read_entries"]
