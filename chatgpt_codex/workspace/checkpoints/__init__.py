"""What each change replaced, so that it can be shown and undone."""
