"""Tasks handed to Codex: runs, steps, gates and evidence."""
