"""The life of a session, from its start to the reset of its device."""
