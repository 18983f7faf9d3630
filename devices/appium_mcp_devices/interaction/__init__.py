"""Looking at a session's screen and acting on it."""
