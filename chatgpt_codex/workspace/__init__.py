"""A project's files: confinement, text, listing, search, patches and checkpoints."""
