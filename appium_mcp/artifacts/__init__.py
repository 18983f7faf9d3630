"""Files that callers bring and take away, each bound to its owner."""
