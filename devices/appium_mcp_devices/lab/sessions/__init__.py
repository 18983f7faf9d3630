"""The life of a session, from its start to the hand-back of its device."""
