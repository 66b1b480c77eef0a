"""Routes from the outside to the bridge, and their supervision."""
