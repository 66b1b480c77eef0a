"""Edits of many files."""

import errno
import os
import sys
import unittest
from unittest import mock

from chatgpt_codex.workspace.history import changeset, syncing
from support import posix_only
from workspace.history.helpers import CHAT, HistoryCase, envelope, tree

NAMES = [f"d{number % 70}/f{number}" for number in range(140)]
PATCH = envelope(*(f"*** Update File: {name}\n-old\n+new" for name in NAMES))
linux_only = unittest.skipUnless(sys.platform == "linux", "needs Linux")


class LargeEditTest(HistoryCase):
    def setUp(self):
        super().setUp()
        self.write({name: f"old\n{name}{'.' * 10_000}\n" for name in NAMES})
        self.before = tree(self.project)

    def disk_calls(self):
        """Apply the patch, and give its syncs and renames in the project, in order."""
        calls = []

        def noting(name, action):
            def call(target, *arguments, **keywords):
                if name == "rename" or os.readlink(f"/proc/self/fd/{target}").startswith(str(self.project)):
                    calls.append(name)
                return action(target, *arguments, **keywords)

            return call

        self.history.changes(CHAT)
        spies = mock.patch.multiple(os, fsync=noting("file", os.fsync), replace=noting("rename", os.replace))
        with spies, mock.patch.object(syncing, "_sync_whole", noting("whole", syncing._sync_whole)):
            self.patch(PATCH)
        return calls

    def test_more_than_is_held_in_memory_is_undone_and_redone(self):
        with mock.patch.object(changeset, "_HELD_BYTES", 100_000):
            self.assertEqual(self.patch(PATCH).changed_files, sorted(NAMES))
            after, undo = tree(self.project), self.undo()
            self.assertEqual(tree(self.project), self.before)
            self.undo(undo.checkpoint)
        self.assertEqual(tree(self.project), after)
        self.assertEqual({self.read(name)[:4] for name in NAMES}, {b"new\n"})

    @linux_only
    def test_a_local_file_system_is_synced_before_the_first_rename_and_after_the_last(self):
        with mock.patch.object(syncing, "_syncs_whole", return_value=True):
            self.assertEqual(self.disk_calls(), ["whole", *["rename"] * 140, "whole"])

    @linux_only
    def test_on_any_other_each_file_and_folder_is_synced(self):
        with mock.patch.object(syncing, "_syncs_whole", return_value=False):
            self.assertEqual(self.disk_calls(), ["file"] * 140 + ["rename"] * 140 + ["file"] * 70)

    @posix_only
    def test_a_failed_sync_changes_nothing(self):
        failing = mock.patch.object(syncing, "sync_to_disk", side_effect=OSError(errno.EIO, "Input/output error"))
        with failing, self.assertRaisesRegex(OSError, "Input/output"):
            self.patch(PATCH)
        self.assertEqual((tree(self.project), self.history.checkpoints(1)), (self.before, []))

    def test_a_pack_that_was_cut_short_is_not_restored(self):
        self.patch(PATCH)
        (pack,) = self.state.rglob("pack-*")
        os.truncate(pack, pack.stat().st_size - 1)
        self.refused("not_found", self.undo)

    def test_a_refusal_shows_the_first_failures_and_counts_the_files_left(self):
        message = self.refused("patch_failed", self.patch, PATCH.replace("-old", "-odd"))
        self.assertRegex(message, r"(?s)`d0/f0`: hunk 1 does not match.*1\|old.*`d29/f99`.*not tried: 40\.")
        message = self.refused("not_found", self.patch, PATCH.replace(": d", ": e"))
        self.assertEqual((message.count("does not exist"), message.count("Nearest")), (100, 5))

    def test_the_files_past_the_syntax_check_are_counted(self):
        sections = [f"*** Add File: {name}.py\n+(\n+#{'.' * 600_000}" for name in "abcd"]
        *broken, rest = self.patch(envelope(*sections, "*** Add File: e.txt\n+(")).notes
        self.assertEqual([note[:6] for note in broken], ["`a.py`", "`b.py`"])
        self.assertRegex(rest, r"not checked: 2\.")
