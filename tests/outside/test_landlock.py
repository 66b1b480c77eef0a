"""Each promise of the sandbox under the back ends that need nothing installed."""

from commands import test_sandbox
from commands.test_sandbox import SandboxCase, linux_only

from support import write_tree


@linux_only
class Landlock(test_sandbox.PromisesOfMounts, SandboxCase):
    backend = "landlock"

    def test_it_takes_over_without_consent_where_bubblewrap_is_barred(self):
        write_tree(self.scratch, {"bin/bwrap": "#!/bin/sh\nexit 1"})
        (self.scratch / "bin/bwrap").chmod(0o755)
        self.env.update(CHATGPT_CODEX_SANDBOX="", PATH=f"{self.scratch}/bin:{self.env['PATH']}")
        self.write({".env": "KEY=1"})
        self.commit()
        self.assertEqual((self.call("workspace_status")["sandbox"], self.output("echo ran")), ("landlock", "ran\n"))


@linux_only
class LandlockOnly(test_sandbox.PromisesOfEveryBackend, SandboxCase):
    backend = "landlock-only"

    def setUp(self):
        super().setUp()
        self.cli("authorize", "--accept", "metadata", "localhost", "settings", "secrets")
