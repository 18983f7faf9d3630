"""The error that stops start-up."""


class ConfigError(Exception):
    """Everything that is wrong with the configuration, by name and without secrets."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)
