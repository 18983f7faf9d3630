"""From a driver's page source to a tree, refusing what is not a picture of a screen."""

import html
import re

from lxml import etree

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.screen.sources.android import AndroidReader
from appium_mcp_devices.screen.sources.hints import asks_for_a_password
from appium_mcp_devices.screen.sources.ios import IosReader
from appium_mcp_devices.screen.sources.live_page import LivePageReader
from appium_mcp_devices.screen.sources.nodes import MASK, Node, Tree, XmlElement
from appium_mcp_devices.screen.sources.web import WebReader

MAX_SOURCE_CHARACTERS = 32_000_000
MAX_NODES = 100_000

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CHARACTER_REFERENCES = re.compile(r"(?:&#(?:\d{1,7}|x[0-9a-fA-F]{1,6});)+")
_HTML_START = re.compile(r"\s*(?:<!--.*?-->\s*)?<(?:!doctype\s+html|html|head|body)\b", re.I | re.S)
_TAG = re.compile(r"""<[\w.$-]+(?:\s+[\w:.-]+(?:=(?:"[^"]*"|'[^']*'))?)*\s*/?>""")
# A driver that writes one of these also says what is a hint.
_NEWER_ATTRIBUTES = ("showing-hint", "traits")
_PASSWORD_TAG = re.compile(
    r"""^<XCUIElementTypeSecureTextField\b|\spassword=["']true|\stype=["']password""", re.I
)
_ATTRIBUTE = re.compile(r"""(?<![\w:.-])([\w:.-]+)=("[^"]*"|'[^']*')""")


class FailedCapture(CallError):
    def __init__(self, why: str) -> None:
        super().__init__(
            ErrorCode.DEVICE_ERROR,
            f"The device failed to capture its screen: {why}.",
            next_step="Try again; if it goes on, activate the app or take a screenshot.",
            retry_after_ms=500,
        )


def is_html(source: str) -> bool:
    return bool(_HTML_START.match(source))


def parse_source(source: str) -> Tree:
    if len(source) > MAX_SOURCE_CHARACTERS:
        raise _too_large(f"{MAX_SOURCE_CHARACTERS:,} characters")
    return tree_of(parse_markup(source.lstrip("\ufeff \t\r\n")))


def tree_of(root: XmlElement) -> Tree:
    reader: AndroidReader | IosReader | WebReader | LivePageReader
    if root.tag == "hierarchy":
        reader = AndroidReader()
    elif root.tag == "AppiumAUT" or root.tag.startswith("XCUIElementType"):
        reader = IosReader()
    elif root.tag == "html":
        reader = WebReader(root)
    elif root.tag == "page":
        reader = LivePageReader()
    else:
        raise CallError(
            ErrorCode.NOT_SUPPORTED,
            "This driver's page source is not Android's, iOS's or HTML.",
            for_agents="Read it with appium_get_page_source, and find elements with the "
            "driver's strategies.",
        )

    nodes: list[Node] = []
    parent = None
    for event, xml in etree.iterwalk(root, events=("start", "end"), tag=etree.Element):
        if event == "start":
            if len(nodes) == MAX_NODES:
                raise _too_large(f"{MAX_NODES:,} nodes")
            node = reader.node(xml, parent)
            node.index, node.parent = len(nodes), parent
            nodes.append(node)
            parent = node
        elif parent is not None:
            parent.end = len(nodes)
            parent = parent.parent
    tree = reader.tree(nodes)
    if tree.dialect != "web" and not any(n.bounds and not n.bounds.empty for n in nodes):
        raise FailedCapture("nothing in it has a size")
    return tree


def without_passwords(source: str) -> str:
    """The source as the driver wrote it, but for the values of password fields."""

    def mask_tag(tag: re.Match[str]) -> str:
        if not _PASSWORD_TAG.search(tag[0]):
            return tag[0]
        values = {name: value[1:-1] for name, value in _ATTRIBUTE.findall(tag[0])}
        hints = ("", values.get("hint"), values.get("placeholderValue"))
        tells_hints = any(hints) or not values.keys().isdisjoint(_NEWER_ATTRIBUTES)
        is_older_driver = not tells_hints and values.get("type", "").lower() != "password"

        def mask_value(attribute: re.Match[str]) -> str:
            name, value = attribute[1], attribute[2][1:-1]
            typed = name in ("text", "value", "original-text") and value not in hints
            typed = typed and not (is_older_driver and asks_for_a_password(value))
            return f'{name}="{MASK}"' if typed and value.strip("•") else attribute[0]

        return _ATTRIBUTE.sub(mask_value, tag[0])

    has_one = re.search(r"""SecureTextField|password=["']true|type=["']password""", source, re.I)
    return _TAG.sub(mask_tag, source) if has_one else source


def parse_markup(source: str) -> XmlElement:
    if is_html(source):
        lenient = etree.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
        page: XmlElement | None = etree.fromstring(_legal(source), lenient)
        if page is None:
            raise FailedCapture("it is empty")
        return page
    # libxml2 expands entities in attributes whatever it is told, and no driver declares any.
    if "<!DOCTYPE" in source:
        raise FailedCapture("it declares a document type, which no driver does")
    strict = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, remove_comments=True, huge_tree=True
    )
    try:
        return etree.fromstring(_legal(_CHARACTER_REFERENCES.sub(_spell_out, source)), strict)
    except etree.XMLSyntaxError:
        # The parser's own message may quote the source, and with it a password.
        raise FailedCapture("it is cut short or is not XML") from None


def _legal(source: str) -> bytes:
    return _FORBIDDEN.sub("\ufffd", source).encode()


def _spell_out(references: re.Match[str]) -> str:
    """Android writes an emoji as two references to surrogates, which XML forbids."""
    numbers = references[0][2:-1].split(";&#")
    codes = (int(n[1:], 16) if n[0] == "x" else int(n) for n in numbers)
    text = "".join(chr(min(code, 0x10FFFF)) for code in codes)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    # Written plainly, these three would become spaces in an attribute.
    return html.escape(text).replace("\n", "&#10;").replace("\r", "&#13;").replace("\t", "&#9;")


def _too_large(limit: str) -> CallError:
    return CallError(
        ErrorCode.TOO_LARGE,
        f"The page source has more than {limit}. "
        "Find elements with one of the driver's own strategies, such as id.",
    )
