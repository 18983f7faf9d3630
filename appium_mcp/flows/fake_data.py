"""A script's `faker`: the calls of Datafaker, which Maestro has, answered by Python's Faker."""

import json
import random
import re
import string
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

# Datafaker's provider, then each of its methods, with Faker's name where that is another.
_BY_FAKER = {
    "name": "firstName lastName name fullName=name nameWithMiddle=name prefix suffix title=job "
    "username=user_name femaleFirstName=first_name_female maleFirstName=first_name_male",
    "internet": "emailAddress=safe_email safeEmailAddress=safe_email username=user_name url slug "
    "domainName domainWord uuid=uuid4 ipV4Address=ipv4 ipV6Address=ipv6 macAddress",
    "credentials": "username=user_name",
    "address": "city cityName=city country countryCode state stateAbbr streetName streetAddress "
    "buildingNumber secondaryAddress fullAddress=address zipCode=zipcode postcode latitude "
    "longitude timeZone=timezone",
    "phoneNumber": "phoneNumber cellPhone=basic_phone_number",
    "company": "name=company suffix=company_suffix catchPhrase bs url",
    "country": "name=country countryCode2=country_code currencyCode",
    "color": "name=color_name hex=hex_color",
    "job": "title=job position=job",
    "lorem": "word words sentence sentences paragraph paragraphs",
    "finance": "creditCard=credit_card_number iban bic=swift",
    "business": "creditCardNumber securityCode=credit_card_security_code",
    "idNumber": "valid=ssn ssnValid=ssn",
    "bool": "bool=pybool",
}
_CALL = re.compile(r"(?<![\w.])faker\.(\w+)\((?:\)\s*\.(\w+)\()?")
_IN_AN_EXPRESSION = re.compile(r"#\{([\w.]+)([^}]*)\}")


def _between(low: Any = 0, high: Any = 2**31) -> int:
    low, high = sorted((int(low), int(high)))
    return random.randrange(low, high) if high > low else low


def _drawn(letters: str, usual: int) -> Callable[..., str]:
    def draw(least: Any = usual, most: Any = None) -> str:
        return "".join(random.choices(letters, k=min(_between(least, most or least), 100_000)))

    return draw


def _filled(marks: str) -> Callable[..., str]:
    def fill(text: str, upper: bool = False) -> str:
        letters = string.ascii_uppercase if upper else string.ascii_lowercase
        choices = {"#": string.digits, "?": letters}
        return "".join(random.choice(choices[each]) if each in marks else each for each in text)

    return fill


def _expression(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        return str(fake(found[1], re.findall(r"'([^']*)'", found[2])))

    return _IN_AN_EXPRESSION.sub(value, text)


_LOWER_AND_DIGITS = string.ascii_lowercase + string.digits
_OWN: dict[str, Callable[..., object]] = {
    "expression": _expression,
    "numerify": _filled("#"),
    "letterify": _filled("?"),
    "bothify": _filled("#?"),
    "number.numberBetween": _between,
    "number.randomDigit": lambda: _between(0, 10),
    "number.randomDigitNotZero": lambda: _between(1, 10),
    "number.randomNumber": lambda digits=9: _between(10 ** (int(digits) - 1), 10 ** int(digits)),
    "number.positive": lambda: _between(1),
    "number.digit": _drawn(string.digits, 1),
    "number.digits": _drawn(string.digits, 1),
    "phoneNumber.subscriberNumber": _drawn(string.digits, 4),
    "random.hex": _drawn("0123456789ABCDEF", 8),
    "lorem.characters": _drawn(_LOWER_AND_DIGITS, 255),
    "text.text": _drawn(string.ascii_lowercase, 20),
    "internet.password": _drawn(_LOWER_AND_DIGITS, 12),
    "credentials.password": _drawn(_LOWER_AND_DIGITS, 12),
    "options.option": lambda *options: random.choice(options),
}


def _key(name: str) -> str:
    """An expression may write `Name.first_name` for `name.firstName`."""
    return name.replace("_", "").lower()


def _by_faker(provider: str, method: str) -> Callable[..., object]:
    name = re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", method)

    def call(*arguments: object) -> object:
        if arguments and provider != "lorem":
            raise TypeError
        counts = (int(str(each)) for each in arguments)
        return getattr(_faker(), name)(*counts)

    return call


@cache
def _faker() -> Any:
    from faker import Faker

    return Faker("en_US")


_CALLS = {_key(name): call for name, call in _OWN.items()} | {
    _key(f"{provider}.{each.partition('=')[0]}"): _by_faker(provider, each.rpartition("=")[2])
    for provider, methods in _BY_FAKER.items()
    for each in methods.split()
}


def fake(name: str, arguments: list[Any]) -> object:
    if _key(name) not in _CALLS:
        raise ValueError(_unknown(name))
    try:
        return _CALLS[_key(name)](*arguments)
    except (TypeError, IndexError):
        raise ValueError(f"faker's {name} does not take {json.dumps(arguments)} here.") from None


def unknown_calls(script: str) -> Iterator[str]:
    """A sentence for each, as far as they can be told without running the script."""
    for provider, method in _CALL.findall(script):
        name = f"{provider}.{method}" if method else provider
        if not any(f"{each}.".startswith(f"{_key(name)}.") for each in _CALLS):
            yield _unknown(name)


def _unknown(name: str) -> str:
    return f"faker has no {name} here. Use a name, an address, a number, lorem or bothify."
