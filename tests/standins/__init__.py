"""Stand-ins for what real Appium drivers talk to, with the simulated phone behind them.

They answer in the forms that the drivers' source parses. Nobody has compared them with a phone.
"""
