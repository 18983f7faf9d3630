"""What a new session is asked to be."""
