"""What can be done to a device, by topic. Where Android and iOS differ, they differ here."""
