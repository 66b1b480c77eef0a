"""The local Codex: its app-server, its CLI, agents and skills."""
