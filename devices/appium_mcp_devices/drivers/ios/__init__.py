"""iOS, through Appium's drivers for it."""
