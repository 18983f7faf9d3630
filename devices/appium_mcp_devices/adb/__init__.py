"""A phone's side of adb, spoken for a developer's own adb, and carried to the adb beside the phone.

    developer's adb ─► `appium-mcp-auth adb` ─► the lab ─► (a joined host) ─► bridge ─► adb server

Packets pass whole as far as the bridge, which turns each stream into a request of its own.
"""
