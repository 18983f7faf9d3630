"""One model of a screen for Android, iOS and web pages. Nothing here talks to a device."""
