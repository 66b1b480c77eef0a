"""A real relay and real bridges, each with a state folder of its own, all on loopback."""

from pathlib import Path

from chatgpt_codex.relay.connector import Connector
from chatgpt_codex.relay.machines import Machines
from chatgpt_codex.state.home import State
from chatgpt_codex.state.route_health import machine_address
from support.bridge import BridgeCase
from support.scratch import write_tree


class Machine:
    """A computer with one workspace, `project`, whose `who.txt` says which computer it is."""

    def __init__(self, case, name, team=""):
        self._case = case
        self.name, self.team, self.instance = name, team, f"{name}/project"
        folder = case.scratch / f"{team}-{name}"
        self.project = folder / "project"
        self.env = {**case.env, "CHATGPT_CODEX_HOME": str(folder / "state")}
        write_tree(self.project, {"who.txt": f"{team} {name}\n"})

    def serve(self, *options):
        self.bridge = self._case.start(["serve", self.project, "--port", "0", "--tunnel", "none", *options], self.env)
        return self

    def cli(self, *arguments, **settings):
        return self._case.cli(*arguments, env=self.env, **settings)

    def join(self):
        """What `relay enroll`, `connector join` and `connector share` do, without three more processes."""
        state = State(Path(self.env["CHATGPT_CODEX_HOME"]))
        connector = Connector(state, lambda: machine_address(state))
        connector.join(f"{Machines(self._case.relay_state.store).invite(self.team, self.name)}@{self._case.bridge.url}")
        connector.share("project")
        connector.announce()
        return self


class RelayCase(BridgeCase):
    """`bridge` is the relay, so `call` and its kin go through it, and `cli` runs on its host."""

    def setUp(self):
        super().setUp()
        self.serve()
        self.relay_state = State(self.state)
        self.addCleanup(self.relay_state.store.close)

    def serve(self, *options):
        self._bridge = self.start(["relay", "serve", "--port", "0", *options])
        return self._bridge

    def machine(self, name, team=""):
        return Machine(self, name, team).serve().join()

    def token(self, name, *options):
        return self.cli_json("relay", "token", "create", name, *options)["token"]

    def online(self, token=None):
        listed = self.bridge.request("/list_instances", {}, token=token).json()["instances"]
        return {instance["instance_id"]: instance["online"] for instance in listed}

    def outcome(self, token, tool, **arguments):
        """`ok`, or the code of the refusal."""
        answer = self.bridge.request("/" + tool, arguments, token=token)
        return "ok" if answer.status == 200 else answer.json()["error"]["code"]

    def who(self, **arguments):
        return self.call("read_file", path="who.txt", **arguments)["files"][0]["content"].strip()
