from chatgpt_codex.state import channel
from support.oauth import OAuthClient
from support.relay import RelayCase

CLOUD = "/api/cloud/v1/mcp"


class CallersTest(RelayCase):
    def create_token(self, *arguments):
        return self.cli_json("relay", "token", "create", *arguments)["token"]

    def test_verify_passes_on_a_relay_that_no_machine_has_joined(self):
        channel.set_public_url(self.relay_state, self.bridge.url)
        self.assertEqual(self.cli_json("verify")["checks"][-1]["name"], "read")

    def test_a_token_is_limited_by_effect_and_instance_until_it_is_revoked(self):
        laptop, desk = self.machine("laptop"), self.machine("desk")
        reader = self.create_token("reader", "--scope", "read", "--instance", laptop.instance)
        self.assertEqual(self.online(reader), {laptop.instance: True})
        self.assertEqual(self.online(self.token("whole", instances=["desk"])), {desk.instance: True})
        self.assertEqual(self.outcome(reader, "list_files"), "ok")
        self.assertEqual(self.outcome(reader, "write_file", path="a", content=""), "insufficient_scope")
        self.assertEqual(self.outcome(reader, "list_files", workspace=desk.instance), "unknown_workspace")
        self.assertEqual(self.outcome(reader, "read_job", job_id="desk/project/job_1"), "unknown_workspace")
        self.cli("relay", "token", "create", "reader", expect=1)
        listed = self.cli_json("relay", "token", "list")["tokens"][0]
        self.assertEqual((listed["name"], listed["scope"], listed["instances"]), ("reader", "read", [laptop.instance]))
        self.cli("relay", "token", "revoke", "reader")
        self.assertEqual(self.outcome(reader, "list_files"), "unauthorized")

    def test_no_team_sees_anothers_instances_or_ids(self):
        red, _, _ = self.machine("laptop", "red"), self.machine("laptop", "blue"), self.machine("desk", "red")
        red_token, blue_token = self.token("ci", "red"), self.create_token("ci", "--team", "blue")
        self.assertEqual((self.online(), self.online(blue_token)), ({}, {"laptop/project": True}))
        self.assertIn(b"blue laptop", self.bridge.request("/read_file", {"path": "who.txt"}, token=blue_token).body)
        red.authorize(unconfined=True)
        command = {"command": "echo red", "workspace": red.instance}
        job_id = self.bridge.request("/exec_command", command, token=red_token).json()["job_id"]
        self.assertEqual(self.outcome(red_token, "read_job", job_id=job_id), "ok")
        self.assertEqual(self.outcome(blue_token, "read_job", job_id=job_id), "not_found")
        taken, free = (
            self.bridge.request("/list_files", {"workspace": f"{name}/project"}, token=blue_token)
            for name in ("desk", "none")
        )
        self.assertEqual((taken.status, taken.body.replace(b"desk", b"none")), (404, free.body))

    def test_the_cloud_paths_serve_the_same_tools_to_a_client_that_signed_in_for_a_team(self):
        laptop = self.machine("laptop", "red")
        self.cli("relay", "serve", expect=1)
        self.bridge.stop()
        self.serve("--port", self.bridge.port, "--public-base-url", "https://relay.example")
        metadata = "/.well-known/oauth-protected-resource" + CLOUD
        for path in (CLOUD, CLOUD + "/call"):
            challenge = self.bridge.request(path, {}, token="").headers["www-authenticate"]
            self.assertIn(f'"https://relay.example{metadata}"', challenge)
        resource = self.bridge.request(metadata, token="").json()["resource"]
        self.assertEqual(resource, "https://relay.example" + CLOUD)
        code = self.cli_json("pair", "--team", "red")["code"]
        token = OAuthClient(self.bridge).sign_in(code, resource=resource)["access_token"]
        listing = self.bridge.request(CLOUD, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, token=token).json()
        self.assertIn("list_instances", [tool["name"] for tool in listing["result"]["tools"]])
        for path in (CLOUD + "/call", "/mcp/call"):
            result = self.bridge.request(path, {"name": "list_instances", "arguments": {}}, token=token).json()
            self.assertIn(laptop.instance, result["content"][0]["text"])
