"""Page sources of every platform, read into one kind of tree."""
