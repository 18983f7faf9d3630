"""Building XML as a tree, in which an app's text can only ever be text."""

import re

from lxml import etree

from appium_mcp.client.terminal import inert

Tag = etree._Element
_NOT_XML = re.compile("[\ufffe\uffff]")


def tag(name: str, /, *children: "Tag | str | None", **attributes: object) -> Tag:
    """An attribute's trailing underscore is dropped, and its others become hyphens."""
    element = etree.Element(name)
    for key, value in attributes.items():
        if value is not None:
            element.set(key.rstrip("_").replace("_", "-"), plain(str(value)))
    last = None
    for child in children:
        if isinstance(child, str) and last is None:
            element.text = (element.text or "") + plain(child)
        elif isinstance(child, str) and last is not None:
            last.tail = (last.tail or "") + plain(child)
        elif isinstance(child, Tag):
            element.append(last := child)
    return element


def plain(text: str) -> str:
    return _NOT_XML.sub("\ufffd", inert(text))
