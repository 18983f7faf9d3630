"""How often a subject or an address may call, and fail."""
