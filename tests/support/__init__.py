"""Shared by the tests: scratch folders, the real command line, a real bridge, and outside programs."""

from support.bridge import BridgeCase, RunningBridge, ToolError
from support.needs import need_browser, need_module, need_program, need_real_project, posix_only
from support.scratch import ROOT, ScratchCase, git, snapshot, wait_until, write_tree

__all__ = [
    "ROOT",
    "BridgeCase",
    "RunningBridge",
    "ScratchCase",
    "ToolError",
    "git",
    "need_browser",
    "need_module",
    "need_program",
    "need_real_project",
    "posix_only",
    "snapshot",
    "wait_until",
    "write_tree",
]
