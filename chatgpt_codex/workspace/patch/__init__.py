"""The patch engine: from the text of a patch to the bytes that each file should hold. It writes nothing."""
