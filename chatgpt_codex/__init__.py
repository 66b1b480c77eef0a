"""A bridge that lets ChatGPT or Claude work on a local project."""

__version__ = "0.2.0"
