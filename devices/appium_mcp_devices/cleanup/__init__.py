"""A clean phone for the next holder: what each command leaves, noting it, and undoing it."""
