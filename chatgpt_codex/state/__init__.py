"""What the bridge keeps between runs: config, permissions and the SQLite store."""
