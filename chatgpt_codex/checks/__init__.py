"""Self-checks: `doctor`, `verify` and `api-smoke`."""
