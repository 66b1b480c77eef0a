"""How the inventory learns what a workspace holds. A folder is named by its prefix: `src/lib/`, or `` for the root."""
