"""Finding, running, installing and permitting apps."""
