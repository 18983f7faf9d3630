import base64
import json
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appium_mcp_base.masking import Mask, RecordMask, digests_of_password

SECRETS = st.text(st.sampled_from("ab1 &<>\"'\\%+é🔑"), min_size=3, max_size=12).map("Z".__add__)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(SECRETS)
def test_a_secret_is_masked_however_it_is_escaped(secret):
    mask, bullets = Mask([secret]), "•" * len(secret)
    for written in (
        secret,
        secret.upper(),
        quote(secret),
        quote_plus(secret),
        json.dumps(secret)[1:-1],
    ):
        assert mask({"value": [f"({written})"]}) == {"value": [f"({bullets})"]}
    attribute = quoteattr(secret, {'"': "&quot;"})
    assert mask(f"<?xml?><a text={attribute}/>") == f'<?xml?><a text="{bullets}"/>'
    clipboard = base64.b64encode(secret.encode()).decode()
    assert base64.b64decode(mask(clipboard)).decode() == bullets


@pytest.mark.parametrize("secret", ["1080", "password"])
def test_a_page_source_keeps_its_shape(secret):
    source = '<?xml?><a bounds="[0,0][1080,90]" password="false" text="{}"/>'
    assert Mask([secret])(source.format(secret)) == source.format("•" * len(secret))


def test_pictures_and_element_ids_are_left_whole():
    picture = "iVBORw0KGgo1234A" * 1000
    reply = {"picture": picture, "found": {"ELEMENT": "00-1234"}}
    assert Mask(["1234"])(reply) == reply


def test_digits_are_masked_in_groups():
    assert "1111" not in Mask(["4111111111111111"])("Card: 4111 1111-1111 1111.")


@pytest.mark.parametrize(
    ("secret", "shown"),
    [
        ("Tr0ub4dor&Horse", "tr0ub4dor&horse"),
        ("tr0ub4dor/é", "Tr0ub4dor%2f%c3%a9"),
        (" correct  horse ", "correct horse"),
        ("ab12cd34", "AB12-CD34"),
        ("ABCDEFGH", "ABCD EFGH"),
        ("5551234567", "555) 123-4567"),
        ("555-123-4567", "555 123 4567"),
        ("1229", "12 / 29"),
    ],
)
def test_a_secret_is_masked_as_an_app_rewrites_it(secret, shown):
    assert Mask([secret])(f"({shown})") == f"({'•' * len(secret)})"


def test_a_plain_word_hides_no_label():
    assert Mask(["password"])("Password: password") == "Password: ••••••••"


@pytest.mark.parametrize(
    "shown", ["ab&cd<ef", "AB&CD<EF", "ab%26cd%3Cef", "ab&amp;cd&#60;ef", "ab\\u0026cd\\u003cef"]
)
def test_a_record_loses_a_password_in_the_forms_that_a_reply_does(shown):
    record = RecordMask("salt", digests_of_password("salt", "ab&cd<ef"))
    for mask in (Mask(["ab&cd<ef"]), record.text):
        assert mask(f"pw=({shown})").replace("•", "") == "pw=()"
