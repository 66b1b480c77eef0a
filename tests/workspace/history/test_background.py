import threading
import unittest

from chatgpt_codex.process import start_thread
from chatgpt_codex.workspace.history.background import BackgroundThread


class BackgroundThreadTest(unittest.TestCase):
    def test_an_edit_that_outlasts_its_workspace_still_ends(self):
        background, done, ended = BackgroundThread(), [], threading.Event()

        def edit():
            with background.doing(lambda: done.append("synced")):
                pass
            ended.set()

        background.close()
        start_thread(edit)
        self.assertTrue(ended.wait(30))
        self.assertEqual(done, ["synced"])
