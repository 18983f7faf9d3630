"""Sharing devices: one holder at a time, and nothing leaked or lost."""
