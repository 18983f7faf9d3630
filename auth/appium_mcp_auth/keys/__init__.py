"""API keys, and the session tokens that are made from them."""
