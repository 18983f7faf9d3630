"""Tokens from an identity provider or a CI system."""
