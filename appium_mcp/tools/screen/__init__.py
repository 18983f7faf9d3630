"""The tools that read a screen and act on it."""

from appium_mcp.tools.screen import actions, batch, elements, flow, gestures, set_value, snapshots

TOOLS = (
    snapshots.SNAPSHOT,
    gestures.GESTURE,
    set_value.SET_VALUE,
    snapshots.WAIT,
    batch.BATCH,
    flow.FLOW,
    elements.FIND_ELEMENT,
    elements.GET_TEXT,
    elements.GET_ELEMENT_ATTRIBUTE,
    elements.GET_ACTIVE_ELEMENT,
    actions.DRAG_AND_DROP,
    actions.PERFORM_ACTIONS,
    snapshots.GET_PAGE_SOURCE,
    snapshots.GENERATE_LOCATORS,
)
