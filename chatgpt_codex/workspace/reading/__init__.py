"""Reading files, ranges and symbols, several at a time, within one reply."""
