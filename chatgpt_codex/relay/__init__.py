"""One stable address for many machines: the relay, and each machine's side of it."""
