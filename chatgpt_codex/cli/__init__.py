"""The command line: one module per command group, and the only package that prints."""
