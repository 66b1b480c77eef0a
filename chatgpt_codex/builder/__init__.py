"""Filling in ChatGPT's forms: the Playwright script and its launcher."""
