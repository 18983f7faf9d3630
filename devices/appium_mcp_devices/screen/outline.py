"""Picks out of a tree what a person would mention: no wrappers, no repeats, rows with their text.

Every step is one pass over the nodes, so a long list costs no more per row than a short one.
"""

from dataclasses import dataclass, field
from itertools import accumulate

from appium_mcp_devices.screen.covers import Layout
from appium_mcp_devices.screen.sources.nodes import (
    CONTROLS,
    INPUTS,
    TOGGLES,
    Node,
    Role,
    State,
    Tree,
)
from appium_mcp_devices.screen.wording import has_phrase, words

# No label is cut shorter than this, so text that repeats this much of one is still shown.
SHORT_LABEL = 80
# A control with more texts than this is a page that happens to take taps, and not a row.
_MOST_TEXTS_IN_A_ROW = 8
_ARROWS = ("chevron", "chevron.right", "chevron.forward")
_WIDEST_ARROW = 14
_READABLE = (Role.TEXT, Role.IMAGE)
_FRAMES = (Role.LIST, Role.ALERT, Role.DIALOG, Role.KEYBOARD)


@dataclass(slots=True, eq=False)
class Entry:
    """An element in the making."""

    node: Node
    role: Role
    off_screen: bool
    value: str
    states: tuple[State, ...]
    absorbs: bool = False
    label_nodes: list[Node] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    children: list["Entry"] = field(default_factory=list)


def outline(layout: Layout) -> list[Entry]:
    """The top-level entries, each with its children."""
    tree, nodes = layout.tree, layout.tree.nodes
    roles = _roles(tree)
    texts_before = [0, *accumulate(role in _READABLE for role in roles)]
    controls_before = [0, *accumulate(role in CONTROLS for role in roles)]
    top = Entry(nodes[0], Role.GROUP, False, "", ())
    entries = [top]
    holders = [top] * len(nodes)
    for node, role in zip(nodes, roles, strict=True):
        holder = holders[node.index] = holders[node.parent.index] if node.parent else top
        if role is Role.GROUP:
            continue
        if holder.absorbs and (role in _READABLE or _only_names(node, role)):
            if role is not Role.IMAGE or _image_adds_to(holder, node):
                holder.label_nodes.append(node)
            continue
        off_screen = (holder.role in CONTROLS and holder.off_screen) or layout.is_off_screen(node)
        sizeless = node.bounds is not None and node.bounds.empty
        if sizeless and layout.scrollers[node.index] is None:
            continue
        entry = Entry(node, role, off_screen, node.value, node.states, label_nodes=[node])
        if role in CONTROLS:
            texts = texts_before[node.end] - texts_before[node.index + 1]
            alone = controls_before[node.end] == controls_before[node.index + 1]
            entry.absorbs = texts <= _MOST_TEXTS_IN_A_ROW and (alone or not _fills(node, tree))
        holder.children.append(entry)
        entries.append(entry)
        if role not in (*_READABLE, Role.TOAST):
            holders[node.index] = entry

    for entry in reversed(entries):
        entry.labels = _labels(entry)
        entry.children = _distinct([kept for child in entry.children for kept in _tidied(child)])
    return top.children


def _roles(tree: Tree) -> list[Role]:
    """Each node's role, with everything that is not worth a mention made a group."""
    nodes = tree.nodes
    roles = [node.role for node in nodes]
    hidden_until = 0
    for node in nodes:
        if node.index < hidden_until:
            roles[node.index] = Role.DECORATION
        elif node.role is Role.DECORATION or (node is tree.keyboard and tree.dialect == "android"):
            hidden_until = node.end

    # Going backwards, a word is in a node's subtree if it was last seen before the subtree's end.
    last_seen: dict[str, int] = {}
    next_control = len(nodes)
    for node in reversed(nodes):
        role = roles[node.index]
        said = words(f"{node.text} {node.description}") if node.text or node.description else []
        if role is Role.GROUP and node.description:
            if any(last_seen.get(word, node.end) >= node.end for word in said):
                role = Role.TEXT if next_control < node.end or _is_heading(node) else Role.ITEM
        elif role is Role.ITEM and _is_heading(node) and node.description:
            role = Role.TEXT
        elif _is_silent(node, role):
            role = Role.GROUP
        if role in CONTROLS:
            next_control = node.index
        for word in said + words(node.value or node.hint):
            last_seen[word] = node.index
        roles[node.index] = role
    return roles


def _is_heading(node: Node) -> bool:
    """What an iOS table holds besides cells is the text above and below its sections."""
    upper = node.parent
    table = upper and (upper.parent if upper.role is Role.GROUP else upper)
    return table is not None and table.xml.tag == "XCUIElementTypeTable"


def _is_silent(node: Node, role: Role) -> bool:
    if role in _READABLE:
        return not (node.text or node.description) or _repeats_parent(node) or _is_ornament(node)
    if role is Role.LIST:
        return State.SCROLLABLE not in node.states
    return role in (Role.BAR, Role.DECORATION) or _is_ornament(node)


def _repeats_parent(node: Node) -> bool:
    parent = node.parent
    return bool(parent and parent.role is Role.TEXT and node.text and node.text == parent.text)


def _is_ornament(node: Node) -> bool:
    """iOS draws the arrow at the end of a row as a button that is disabled, or as an image."""
    is_button = node.role is Role.BUTTON and State.DISABLED in node.states
    if not (is_button or node.role is Role.IMAGE) or not node.xml.tag.startswith("XCUI"):
        return False
    holder = next((upper for upper in node.ancestors() if upper.role is not Role.GROUP), None)
    if holder is None or holder.role is not Role.ROW:
        return False
    box = node.bounds
    is_slim = box is not None and box.width < box.height and box.width <= _WIDEST_ARROW
    is_hidden = node.visible is False and node.parent is holder
    return node.xml.get("name") in _ARROWS or (is_button and (is_slim or is_hidden))


def _only_names(node: Node, role: Role) -> bool:
    """A named view inside a control is one of its labels."""
    return role is Role.ITEM and node.role is Role.GROUP


def _image_adds_to(holder: Entry, image: Node) -> bool:
    """iOS labels the icon in a named button with the name of its symbol."""
    is_icon = holder.role is not Role.ROW and holder.node.description and not holder.node.clickable
    return image.visible is not False and not is_icon


def _fills(node: Node, tree: Tree) -> bool:
    return bool(node.bounds and tree.window and node.bounds.area * 2 > tree.window.area)


def _labels(entry: Entry) -> list[str]:
    """Each thing once, and no spoken label that only strings the others together."""
    if not entry.label_nodes:
        return []
    own, *inner = entry.label_nodes
    drawn = [own.text, *(label for node in inner for label in (node.text, node.description))]
    spoken = own.description
    if spoken and any(drawn):
        if set(words(spoken)) <= set(words(" ".join(drawn))):
            spoken = spoken if spoken in drawn else ""
        else:
            drawn = [text for text in drawn if not has_phrase(spoken[:SHORT_LABEL], text)]
    hint = "" if own.hint_is_inferred else own.hint
    labels = [own.text if own.text in drawn else "", spoken, *drawn, hint]
    once = {label.casefold(): label for label in reversed(labels) if label}
    return [once[key] for key in dict.fromkeys(label.casefold() for label in labels if label)]


def _tidied(entry: Entry) -> list[Entry]:
    """What stands in an entry's place: itself, or its children when it adds nothing to them."""
    children = entry.children
    if entry.value in entry.labels and entry.role not in INPUTS:
        entry.value = ""
    if entry.role in _FRAMES:
        return _tidied_frame(entry)
    if entry.role not in CONTROLS:
        return [entry]
    if len(children) > 1:
        children = entry.children = [c for c in children if not _is_title_of(entry, c)]
    if len(children) == 1 and children[0].role in CONTROLS:
        child = children[0]
        if child.role in TOGGLES and _is_one_switch(entry, child):
            return [_merged_switch(entry, child)]
        same_thing = entry.node.bounds == child.node.bounds or not entry.node.clickable
        if same_thing and entry.role not in INPUTS and set(entry.labels) <= set(child.labels):
            return [child]
    if not entry.labels and not entry.value and entry.role not in INPUTS:
        if children and not entry.node.clickable:
            return children
        box = entry.node.bounds
        if entry.role is Role.ROW and not children and box and box.height * 8 < box.width:
            return []  # A spacer, or a row of which only the edge is in view.
    if entry.role is Role.BUTTON and entry.node.clickable and len(entry.label_nodes) > 2:
        entry.role = Role.ROW
    return [entry]


def _tidied_frame(entry: Entry) -> list[Entry]:
    children = entry.children
    if entry.role is Role.LIST:
        only = children[0] if len(children) == 1 else None
        if only and only.role is Role.LIST and only.node.bounds == entry.node.bounds:
            return children
    elif children and children[0].role is Role.TEXT and entry.labels in ([], children[0].labels):
        title = children.pop(0)
        entry.labels, entry.label_nodes = title.labels, title.label_nodes
    return [entry]


def _is_title_of(control: Entry, child: Entry) -> bool:
    """SwiftUI makes the title of a toggle or a row a button of its own."""
    plain_button = child.role is Role.BUTTON and not child.node.clickable and not child.children
    return plain_button and bool(child.labels) and child.labels == control.labels[:1]


def _is_one_switch(row: Entry, switch: Entry) -> bool:
    """Not so when the row opens a page and the switch in it takes its own taps."""
    if row.node.clickable:
        return not switch.node.clickable or not row.labels
    return not row.labels or not switch.labels or switch.labels[0] in row.labels


def _merged_switch(row: Entry, switch: Entry) -> Entry:
    if row.node.clickable and not switch.node.clickable:
        switch.node, switch.off_screen = row.node, row.off_screen
    switch.labels = list(dict.fromkeys(row.labels + switch.labels))
    switch.label_nodes = row.label_nodes + switch.label_nodes
    if State.DISABLED in row.states and State.DISABLED not in switch.states:
        switch.states = (State.DISABLED, *switch.states)
    return switch


def _distinct(entries: list[Entry]) -> list[Entry]:
    """iOS lists some views twice."""
    if len(entries) < 2:
        return entries
    unique = {
        (e.role, e.node.bounds or id(e), *e.labels, e.value, bool(e.children) and id(e)): e
        for e in entries
    }
    return list(unique.values())
