"""What takes more than one of a driver's verbs, by topic."""
