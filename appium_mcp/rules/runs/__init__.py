"""Runs and tests, which a team shares.

A *run* is one command's or one suite's worth of tests. A *lane* is a phone as the run asked for it:
a name, a tag or a platform. A *case* is one test in one lane, with its attempts and its verdict.
Each run lies on a *shelf*, which is a team's or its maker's own.
"""
