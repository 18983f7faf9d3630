"""A pattern matches what Java's own engine matches, or is refused."""

import random
import subprocess
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

import pytest

from appium_mcp_devices.screen.flow_patterns import compile_pattern

pytestmark = [pytest.mark.real, pytest.mark.promise(40)]

WORDS = "a A b ab aa aab a.b a-b 1 12 é É café € 5€ $5 { } ] & : _ s ß SS C++ cc İptal iptal 🔑"
SPACED = ["a b", "a\xa0b", "a\nb", "a\r\nb", "a\u2028b", "a\x0bb", "a\n", "Hi {name}!"]
TEXTS = [*WORDS.split(), *SPACED, "Привет", "\x1b"]
USUAL = r"""
    5\€ .*\€ a\hb a\Rb a\vb a\sb \p{Alpha}+ \p{IsCyrillic}+ \p{Lu} \p{Sc}\d \uD83D\uDD11 \e \0141
    [a[b]]+ [[:alpha:]] []a] [\w-.]+ (?<word>a)b (?P<word>a) (?iu)É (?-i)a C++ İPTAL ip.* ß a\Z
    Hi.{name}. \Qa.b\E \Qa.b ^(?!.*b).*$ (?=a)(?=.*b).+ \W a{1,2} a{,2} \N{DIGIT.ONE} \x{e9}
"""
PIECES = r"""
    a b é i 1 . * + ? | ( ) (?: (?i) (?-i) (?= (?! [ [^ ] - { } {2} {1,} ^ $ & && : \ \b \B \d \D \s
    \S \w \W \h \H \v \R \. \- \€ \Q \E \n \p{L} \P{L} \p{Punct} \z \A \y .* [a-z] \u00e9
"""


def in_java(patterns):
    texts, written = ([b64encode(x.encode()).decode() for x in each] for each in (TEXTS, patterns))
    answer = subprocess.run(
        ["java", str(Path(__file__).with_name("Matches.java"))],
        input="\n".join([" ".join(texts), *written]),
        capture_output=True,
        text=True,
        check=True,
    )
    return answer.stdout.split()


def test_a_pattern_matches_as_in_java_or_is_refused():
    draw = random.Random(40)
    usual, pieces = USUAL.split(), PIECES.split()
    patterns = usual + ["".join(draw.choices(pieces, k=draw.randint(1, 5))) for _ in range(4000)]
    wrong, answered = [], dict.fromkeys(patterns, 0)
    for pattern, row in zip(patterns, in_java(patterns), strict=True):
        with suppress(ValueError):
            fits = compile_pattern(pattern)
            for text, expected in zip(TEXTS, row, strict=True):
                with suppress(ValueError):
                    if fits(text) != (expected == "1"):
                        wrong.append((pattern, text, expected))
                    answered[pattern] += 1
    assert wrong == []
    assert [each for each in usual if answered[each] < len(TEXTS)] == []
    assert sum(map(bool, answered.values())) > 0.9 * len(answered)
