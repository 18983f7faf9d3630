"""The device's log since it was last read."""
