"""The OAuth 2.1 authorization server for one owner."""
