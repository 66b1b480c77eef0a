"""Listing and searching: queries, the scan that answers them, and the index that spares most of it."""
