import pytest

from appium_mcp_devices.screen.text_formats import compare_option, compare_text
from appium_mcp_devices.verdicts import Verdict

pytestmark = pytest.mark.promise(27)


@pytest.mark.parametrize(
    ("asked", "reading"),
    [
        ("5550109999", "(555) 010-9999"),
        ("555-010", "(555) 010-____"),
        ("4242 4242", "42424242"),
        ("de8937040044", "DE89 3704 0044"),
        ("1225", "12/25"),
        ("17051990", "17.05.1990"),
        ("1200", "$1,200"),
        ("1234.5", "1,234.50"),
        ("5", "$5.00"),
        ("-5", "-$5.00"),
        ("1200", "1\u202f200,00\xa0€"),
        ("1200", "R$ 1.200"),
        ("100000", "₹1,00,000"),
        ("15", "15%"),
        ("17-05-1990", "17/05/1990"),
        ("5550109999", "\u202d(555) 010\u20119999\u202c"),
        ("a1b2c3", "a1:b2:c3"),
        ("it's", "it’s"),
    ],
)
def test_a_format_is_allowed_for(asked, reading):
    assert compare_text(asked, reading) is Verdict.FORMATTED


@pytest.mark.parametrize(
    ("asked", "reading"),
    [
        ("12 High Street", "12 High Stret"),
        ("New York", "NewYork"),
        ("New York", "New  York"),
        ("kit@example.com", "Kit@example.com"),
        ("kit@example.com", "kitexample.com"),
        ("Kit", "kit"),
        ("1.5", "15"),
        ("1234", "12.34"),
        ("1/2/2024", "12/20/24"),
        ("1-12-2024", "11-22-024"),
        ("9:30", "93:0"),
        ("1/2", "12"),
        ("10-5", "105"),
        ("500", "$5.00"),
        ("1.5", "1.500"),
        ("1.10", "1.1"),
        ("007", "7"),
        ("5", "$-5"),
        ("5", " -5"),
        ("notable", "not able"),
        ("kit1@example.com", "kit1 @example.com"),
        ("-5", "5"),
        ("5", "-5"),
        ("5550109999", "+1 (555) 010-9999"),
        ("", "left over"),
        ("", " "),
        ("-", ""),
    ],
)
def test_a_lost_or_changed_character_is_no_format(asked, reading):
    assert compare_text(asked, reading) is Verdict.DIFFERENT


@pytest.mark.parametrize(
    ("asked", "reading", "verdict"),
    [
        (" july", "July", Verdict.AS_ASKED),
        ("5", "05 minutes", Verdict.FORMATTED),
        ("5", "15", Verdict.DIFFERENT),
        ("5", "5.5", Verdict.DIFFERENT),
        ("Jun", "June", Verdict.DIFFERENT),
    ],
)
def test_a_wheels_value(asked, reading, verdict):
    assert compare_option(asked, reading) is verdict
