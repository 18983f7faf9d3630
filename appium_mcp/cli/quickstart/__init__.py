"""The phones and the Appium that `up` and `join` run, so that nobody has to set them up."""
