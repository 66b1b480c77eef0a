"""The owner's page: what the bridge is doing, on a loopback port and a secret of its own."""
