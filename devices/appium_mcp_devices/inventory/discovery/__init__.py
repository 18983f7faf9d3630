"""The phones attached to this host, as `adb`, `simctl` and `devicectl` list them."""
