"""The one door: every action by anyone is a tool call through here."""
