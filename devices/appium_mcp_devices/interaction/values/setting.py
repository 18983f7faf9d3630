"""From a target to the kind of control that it is, and so to the way that its value is set."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.waiting import poll
from appium_mcp_devices.drivers.driver import Field
from appium_mcp_devices.drivers.touches import COMMAND_KEY
from appium_mcp_devices.interaction.finding import same_element_now
from appium_mcp_devices.interaction.resolver import Purpose, TargetResolver
from appium_mcp_devices.interaction.settling import let_settle
from appium_mcp_devices.interaction.targets import DriverId, Found, Target
from appium_mcp_devices.interaction.values.code_boxes import boxes_for, boxes_spell, type_code
from appium_mcp_devices.interaction.values.request import ValueRequest, ValueSet, admit_secret
from appium_mcp_devices.interaction.values.typing import Typist
from appium_mcp_devices.screen.matching import code_boxes
from appium_mcp_devices.screen.rendering import describe
from appium_mcp_devices.screen.sources.android import is_wheel
from appium_mcp_devices.screen.sources.nodes import TOGGLES, Role, State
from appium_mcp_devices.session import Session
from appium_mcp_devices.sight import TappedField
from appium_mcp_devices.verdicts import EffectAbsent, Outcome, Verdict, expect
from appium_mcp_devices.webdriver import Refused, unless_refused

_WORDS = {
    **dict.fromkeys(("on", "true", "yes", "1", "checked"), State.CHECKED),
    **dict.fromkeys(("off", "false", "no", "0", "unchecked"), State.UNCHECKED),
}


async def set_value(session: Session, target: Target | None, request: ValueRequest) -> ValueSet:
    """With no target, the text goes as keys to whatever has the focus."""
    if target is None or request.as_keys:
        resolver = TargetResolver(session, Purpose.OPERATE)
        if target is None and not session.sight.tapped_field:
            await let_settle(session)
        found = await resolver.resolve(target) if target else Found()
        return await _press_keys(resolver, found, request, tap=target is not None)
    resolver = TargetResolver(session, Purpose.SET_VALUE)
    if isinstance(target, DriverId):
        await let_settle(session)
        # A plain field, which is the usual case, is told from its attributes without a page source.
        field = await (await resolver.driver()).field_by_id(target.id)
        if field:
            return await Typist(resolver, Found(target.id), field, request).type()
    return await _set_control(resolver, await resolver.resolve_on_screen(target), request)


async def _set_control(resolver: TargetResolver, found: Found, request: ValueRequest) -> ValueSet:
    driver, seen, element = await resolver.driver(), found.element, found.element_id
    if seen is None:
        field = await driver.field_by_id(element) or Field(element)
        return await Typist(resolver, found, field, request).type()
    if seen.role is Role.BUTTON:
        await driver.refuse_file_input(element)
    if seen.role not in (Role.FIELD, Role.ITEM):
        await admit_secret(request, is_field=False, is_password=False)
    if seen.role in TOGGLES:
        return await set_toggle(resolver, found, request.text)
    if seen.role is Role.SLIDER:
        outcome, sent = await driver.set_slider(element, seen, request.text)
        return ValueSet(found, outcome, "slider", request.text, sent=sent)
    if seen.role is Role.PICKER:
        outcome = await driver.set_picker(element, seen, request.text)
        return ValueSet(found, outcome, "wheel" if is_wheel(seen.node) else "choice", request.text)
    if boxes := boxes_for(found, request):
        return await type_code(resolver, found, boxes, request)
    if seen.role is Role.FIELD:
        field = await driver.field_on_screen(element, seen)
        return await Typist(resolver, found, field, request).type()
    if seen.role is Role.ITEM:  # A toolkit's own field may have no type that says so.
        return await _press_keys(resolver, found, replace(request, as_keys=True), tap=True)
    raise CallError(
        ErrorCode.INVALID_ARGUMENTS,
        f"'{describe(seen)}' holds no value, so nothing was done.",
        for_agents="Name a field, a wheel, a slider or a switch; or pass w3cActions to tap this "
        "and then press keys.",
    )


async def _press_keys(
    resolver: TargetResolver, found: Found, request: ValueRequest, *, tap: bool
) -> ValueSet:
    if tap and found.id is not None:
        await (await resolver.driver()).refuse_file_input(found.id)
    if tap:
        found = await resolver.tap(found)
    # What was tapped may have handed the focus on, perhaps to a password's field.
    tapped, field = resolver.session.sight.tapped_field, Field()
    with suppress(Refused):
        field = Field(await _focused_element(resolver))
        field = await _described(resolver, field, tapped)
    in_parts = request.private and not (request.named or field.content)
    is_in_boxes = partial(boxes_spell, resolver.session, request.text, in_parts=in_parts)
    try:
        if tapped and not request.as_keys and _takes_a_value(field, tapped, request.text):
            try:
                return await Typist(resolver, found, field, request, tapped=tap).type()
            except EffectAbsent:  # It may take one letter at a time.
                request = replace(request, clear=True)
                field = await _described(resolver, field, tapped)
        request = replace(request, as_keys=True)
        early = is_in_boxes if in_parts else None  # A person is typing the next digit meanwhile.
        return await Typist(resolver, found, field, request, tapped=tap, is_in_boxes=early).type()
    except EffectAbsent:
        # A code's first box keeps one key, and hands the focus on for the next.
        if request.named or not await is_in_boxes():
            raise
        return ValueSet(
            found, Outcome(Verdict.AS_ASKED, request.text), text=request.text, tapped=tap
        )


async def _focused_element(resolver: TargetResolver) -> str:
    """A field that was just tapped gets its time, or the text would go to the one before it."""
    session, driver = resolver.session, await resolver.driver()
    sight, focused = session.sight, None
    if session.is_patient and (tapped := sight.tapped_field):
        focused = await poll(
            lambda: unless_refused(driver.focused_element()),
            lambda element: element == tapped.id or not sight.tapped_field,
            pause=sight.still_seconds,
            deadline=sight.reacted_by,
            sleep=session.pause,
        )
    return focused or await driver.focused_element()


async def _described(resolver: TargetResolver, field: Field, tapped: TappedField | None) -> Field:
    """Of the field that was tapped, the read that aimed the tap tells all but what it holds now."""
    driver = await resolver.driver()
    assert field.id
    if tapped is None or tapped.id != field.id:
        return await driver.field_by_id(field.id) or field
    if witness := resolver.session.wire.witness:
        witness.saw(tapped.screen.tree.app_id)
    field = await driver.field_on_screen(field.id, tapped.element)
    if field.content is not None and not tapped.element.value:  # The focus may have filled it in.
        reading = await driver.read_value(tapped.id)
        field = replace(field, content="" if reading == field.placeholder else reading)
    return replace(field, needs_tap=False)


def _takes_a_value(field: Field, tapped: TappedField, text: str) -> bool:
    """Android takes a whole text in the time of two keys. Code boxes pass keys on to each other."""
    room = tapped.element.node.xml.get("max-text-length", "")
    fits = not room.isdigit() or len(text) <= int(room)
    is_plain = tapped.screen.tree.dialect == "android" and field.id == tapped.id
    is_box = bool(code_boxes(tapped.screen, tapped.element))
    return is_plain and field.content == "" and fits and not (is_box or COMMAND_KEY.search(text))


async def set_toggle(resolver: TargetResolver, found: Found, text: str) -> ValueSet:
    assert found.element
    if (wanted := _WORDS.get(text.strip().casefold())) is None:
        raise CallError(
            ErrorCode.INVALID_ARGUMENTS, f"A {found.element.role} takes on or off as its 'text'."
        )
    if wanted in found.element.states:
        return ValueSet(found, Outcome(Verdict.AS_ASKED, wanted.value), "toggle", wanted)

    async def state() -> str:
        now = await same_element_now(resolver.session, found)
        return State.CHECKED if State.CHECKED in now.states else State.UNCHECKED

    tapped = await resolver.tap(found)
    advice = "It was tapped once and is still {}. Take a snapshot: the app may be asking something."
    outcome = await expect(state, wanted.value, advice)
    return ValueSet(tapped, outcome, "toggle", wanted, tapped=True)
