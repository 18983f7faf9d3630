"""The lasting record of every session: who had which device, when, and how it went."""
