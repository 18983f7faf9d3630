"""Keyboards that go wrong: each turns the text that was typed into the text that arrives."""

from collections.abc import Callable


def _in_the_middle(change: Callable[[str], str]) -> Callable[[str], str]:
    def arrives(text: str) -> str:
        middle = len(text) // 2
        return text and text[:middle] + change(text[middle]) + text[middle + 1 :]

    return arrives


FAULTY_KEYBOARDS: dict[str, Callable[[str], str]] = {
    "drop": _in_the_middle(lambda letter: ""),
    "double": _in_the_middle(lambda letter: letter * 2),
    "change": _in_the_middle(lambda letter: "8" if letter == "7" else "7"),
    "nothing": lambda text: "",
}
