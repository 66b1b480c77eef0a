"""HTTP: the listener, authentication, and the Actions and MCP adapters."""
