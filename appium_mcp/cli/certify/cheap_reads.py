"""Whether an iPhone's cheap read leads a flow to the same verdicts and taps as its full one."""

import re
from dataclasses import dataclass, field

from appium_mcp.cli.certify.phone import Phone, StepEnded, Verdict, step, unchecked
from appium_mcp_devices.screen.cheap_reads import CHEAP_SOURCE, COSTLY_ATTRIBUTES, views_to_confirm
from appium_mcp_devices.screen.flow_selectors import FlowSelector, match_flow_selector
from appium_mcp_devices.screen.matching import tapped_control
from appium_mcp_devices.screen.model import Screen
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.touch_points import reach


@dataclass
class Comparison:
    """Of every label and identifier on a screen."""

    same: int = 0
    read_in_full: int = 0
    different: list[FlowSelector] = field(default_factory=list)


def compare(full: Screen, cheap: Screen) -> Comparison:
    """They have the same nodes. An element's `displayed` is taken to be its `visible`."""
    nodes, found = full.tree.nodes, Comparison()
    texts = {"On no screen", *(text for n in nodes for text in (n.text, n.description, n.hint))}
    selectors = [FlowSelector(text=re.escape(text)) for text in texts if text]
    selectors += [FlowSelector(id=re.escape(id_)) for id_ in {n.identifier for n in nodes} if id_]
    for selector in selectors:
        views = views_to_confirm(cheap, selector, match_flow_selector(cheap, selector))
        if views is None or any(nodes[view.index].xml.get("visible") != "true" for view in views):
            found.read_in_full += 1
        elif _outcome(cheap, selector) == _outcome(full, selector):
            found.same += 1
        else:
            found.different.append(selector)
    return found


def _outcome(screen: Screen, selector: FlowSelector) -> object:
    """None if nothing matches; else whether it shows, and how it would be touched."""
    if (match := match_flow_selector(screen, selector)) is None:
        return None
    control = tapped_control(screen, match.element)
    way = reach(screen, control)
    return match.element.is_on_screen, match.text, getattr(way, "point", way), control.states


def _views(screen: Screen) -> list[tuple[object, ...]]:
    return [
        (
            node.end,
            node.xml.tag,
            {name: value for name, value in node.xml.items() if name not in COSTLY_ATTRIBUTES},
        )
        for node in screen.tree.nodes
    ]


def _both_reads(phone: Phone) -> tuple[Screen, Screen]:
    """The cheap one lies between two full ones that agree, or the screen may have changed."""
    sources: list[str] = []

    def is_at_rest() -> bool:
        sources[:] = phone.send("GET", "source"), phone.mobile("source", CHEAP_SOURCE)
        return bool(phone.send("GET", "source") == sources[0])

    if not phone.becomes(is_at_rest):
        raise StepEnded(Verdict.NOT_TRIED, "Settings did not come to rest.")
    return read_screen(sources[0]), read_screen(sources[1])


@step("cheap reads")
def cheap_reads(phone: Phone) -> None:
    if phone.is_android:
        raise StepEnded(Verdict.UNSUPPORTED, "Only iOS has them.")
    pages = {"first": phone.first_topic, "second": phone.open_topic, "search": phone.search_field}
    for page, show in pages.items():
        show()
        full, cheap = _both_reads(phone)
        if any("visible" in node.xml.attrib for node in cheap.tree.nodes):
            raise unchecked("The driver leaves no attribute out, so every read is a full one.")
        if (expected := _views(full)) != (read := _views(cheap)):
            odd = next((each for each in expected if each not in read), "none")
            counts = f"{len(read)} nodes against {len(expected)}"
            raise StepEnded(Verdict.FAILS, f"The {page} page has {counts}. It lacks {odd}.")
        if different := compare(full, cheap).different:
            labels = ", ".join(str(each.text or each.id) for each in different[:5])
            raise StepEnded(Verdict.FAILS, f"On the {page} page they disagree about {labels}.")


STEPS = (cheap_reads,)
