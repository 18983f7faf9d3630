"""Telling people what needs them: `troubles` finds it, and `ledger` has it said once."""
