"""Our parsers on damaged copies of good input."""

import random

import pytest

from tests.whole.properties.parsers import SEEDS

COPIES = 400
PIECES = [
    *(b"", b"\0", b"\xff", b"\n", b'"', b"[", b"<", b"%2e", b"&#x", "²".encode(), b"\\ud800"),
    *(b"-1", b"1e999", b"nan", b"9" * 30, b"null", b"true", b"[]", b"{}"),
]


@pytest.mark.parametrize("parser", SEEDS)
def test_damaged_input_is_read_or_refused(parser):
    chance = random.Random(parser.__name__)
    for seed in SEEDS[parser]:
        parser(seed)
        for _ in range(COPIES):
            data = bytearray(seed)
            for _ in range(chance.randint(1, 3)):
                at, other = chance.randrange(len(data) + 1), chance.randrange(len(seed))
                piece = chance.choice([*PIECES, seed[other : other + 20]])
                data[at : at + chance.choice((0, 1, 4))] = piece
            parser(bytes(data))
