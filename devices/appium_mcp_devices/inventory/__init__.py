"""The servers and devices that exist, from a file or by discovery."""
