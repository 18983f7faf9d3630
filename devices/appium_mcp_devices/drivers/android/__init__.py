"""Android, through Appium's drivers for it."""
