from oauth.case import OAuthCase
from support.oauth import REDIRECT, browse


class DiscoveryTest(OAuthCase):
    def get(self, path, headers=None):
        return self.bridge.request(path, headers=headers, token="")

    def test_a_page_on_any_site_can_follow_the_challenge_to_the_endpoints(self):
        self.configure(public_base_url="https://bridge.example")
        challenge = self.bridge.request("/mcp", {}, token="").headers["www-authenticate"]
        self.assertIn('"https://bridge.example/.well-known/oauth-protected-resource/mcp"', challenge)
        origin = {"Origin": "https://inspector.example"}
        for path in ("/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp"):
            answer = self.get(path, origin)
            self.assertEqual(answer.headers["access-control-allow-origin"], origin["Origin"])
            self.assertEqual(answer.json()["resource"], "https://bridge.example/mcp")
            self.assertEqual(answer.json()["authorization_servers"], ["https://bridge.example"])
            self.assertEqual(answer.json()["scopes_supported"], ["read", "write", "execute"])
        server = self.get("/.well-known/oauth-authorization-server", origin).json()
        self.assertEqual(server["issuer"], "https://bridge.example")
        self.assertEqual(server["token_endpoint"], "https://bridge.example/oauth/token")
        self.assertEqual(server["code_challenge_methods_supported"], ["S256"])
        self.assertTrue(server["client_id_metadata_document_supported"])

    def test_an_operators_issuer_takes_the_place_of_the_built_in_one(self):
        self.configure(oauth_authorization_servers=["https://login.example"])
        resource = self.get("/.well-known/oauth-protected-resource/mcp").json()
        self.assertEqual(resource["authorization_servers"], ["https://login.example"])
        self.assertEqual(self.get("/.well-known/oauth-authorization-server").status, 404)
        self.assertEqual(self.client.consent(self.pair()).status, 404)

    def test_registration_takes_unknown_fields_and_says_that_there_is_no_secret(self):
        metadata = {"redirect_uris": [REDIRECT], "token_endpoint_auth_method": "client_secret_post", "extra": [1]}
        answer = self.bridge.request("/oauth/register", metadata, token="").json()
        self.assertEqual((answer["token_endpoint_auth_method"], answer["client_name"]), ("none", "client.example"))

    def test_registration_refuses_redirects_that_a_browser_could_read_differently(self):
        for uri in (
            "http://client.example/cb",
            "http://localhost.client.example/cb",
            "javascript:alert(1)",
            "https://chatgpt.com@client.example/",
            "https://client.example\\.chatgpt.com/",
            "https://client.example/cb#fragment",
            "https://client.example/cb\r\nSet-Cookie: a=b",
            "https://chаtgpt.com/",
            7,
        ):
            with self.subTest(uri):
                answer = self.bridge.request("/oauth/register", {"redirect_uris": [uri]}, token="")
                self.assert_error(answer, "invalid_redirect_uri")
        self.assert_error(self.bridge.request("/oauth/register", [], token=""), "invalid_client_metadata")
        long = {"redirect_uris": [REDIRECT + "x" * 3000]}
        self.assert_error(self.bridge.request("/oauth/register", long, token=""), "invalid_client_metadata")
        self.assert_error(self.bridge.request("/oauth/register", {"a": "x" * 20_000}, token=""), "too_large", 413)

    def test_strangers_store_nothing_and_displace_nobody(self):
        def rows():
            tables = self.shared.store.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
            return sum(self.shared.store.row(f"SELECT count(*) FROM {name}")[0] for (name,) in tables)

        self.sign_in()
        self.wait_for_code()
        before = rows()
        for number in range(100):
            metadata = {"client_name": f"stranger {number}", "redirect_uris": [REDIRECT]}
            stranger = self.bridge.request("/oauth/register", metadata, token="").json()["client_id"]
            self.assertEqual(browse(self.client.page_url(client_id=stranger)).status, 200)
        self.assertLessEqual(rows() - before, 2)
        self.assertEqual(self.status_with(self.sign_in()), 200)
