import re

from chatgpt_codex.oauth.pairing import Pairing
from chatgpt_codex.state.home import State
from support import BridgeCase, wait_until
from support.oauth import OAuthClient, returned


class OAuthCase(BridgeCase):
    def setUp(self):
        super().setUp()
        self.client = OAuthClient(self.bridge)
        self.shared = State(self.state)
        self.addCleanup(self.shared.store.close)

    def pair(self):
        return Pairing(self.shared.store).issue()

    def code(self, **changes):
        return returned(self.client.consent(self.pair(), **changes))["code"]

    def sign_in(self, **changes):
        return self.client.sign_in(self.pair(), **changes)

    def status_with(self, tokens):
        ping = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
        return self.bridge.request("/mcp", ping, token=tokens["access_token"]).status

    def configure(self, **values):
        with self.shared.config.edit() as raw:
            raw.update(values)

    def age(self, table, column, seconds):
        """Move stored times into the past, in place of waiting."""
        self.shared.store.execute(f"UPDATE {table} SET {column} = {column} - ?", (seconds,))

    def assert_error(self, answer, error, status=400):
        self.assertEqual((answer.status, answer.json().get("error")), (status, error), answer.body)

    def wait_for_code(self, number=0):
        """A pairing code that the running bridge has shown."""
        return wait_until(lambda: re.findall(r"Pairing code: (\S+)", self.bridge.output)[number:])[0]
