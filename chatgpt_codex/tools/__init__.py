"""The tool declarations, and the one `invoke` that every protocol calls."""
