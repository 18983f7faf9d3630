"""Everyday tasks on five UI kits, by visible label. The page's own state is the judge."""

import pytest

from tests.devices.drivers.web.site import open_kit
from tests.devices.drivers.web.steps import (
    IN_CHROMIUM,
    do,
    put,
    refusal,
    snapshot,
    swipe_left,
    tap,
    wait,
)
from tests.support.lab import until

pytestmark = IN_CHROMIUM

# Each task is its steps, and then what must be false before them and true after.
TASKS = {
    "ionic": [
        (put("Rider", "Ada", clear=True), "rider.value == 'Ada'"),
        (tap("Daily"), "document.getElementById('length').value == 'day'"),
        (tap("Frame"), tap("Large"), tap("OK"), "size.value == 'Large'"),
        (put("Lights", "on"), "lights.checked"),
        (tap("Helmet"), "helmet.checked"),
        (tap("Cargo"), "kind.value == 'cargo'"),
        (put("Gears", "12"), "gears.value == 12"),
        (put("Notes", "Low seat"), "notes.value == 'Low seat'"),
        (tap("Mar 5, 2030"), tap("21"), tap("Done"), "day.value.startsWith('2030-03-21')"),
        (tap("Prices"), wait("Two euros"), tap("Got it"), "done.includes('read')"),
        (tap("Reserve"), wait("Bike reserved"), "done.includes('reserve')"),
        (tap("Rides"), "!rides.closest('ion-tab').matches('.tab-hidden')"),
        (swipe_left("Ride 3"), tap("Forget"), "done.includes('forget 3')"),
        (tap("Ride 28"), "done.includes('ride 28')"),
    ],
    "framework7": [
        (put("Customer", "Grace"), "customer.value == 'Grace'"),
        (put("Flour", "Rye"), "flour.value == 'Rye'"),
        (put("Day", "2031-11-30"), "day.value == '2031-11-30'"),
        (put("Hour", "07:45"), "hour.value == '07:45'"),
        (tap("Sliced"), "sliced.checked"),
        (put("Paper bag", "on"), "bag.checked"),
        (tap("Collect"), "collect.checked"),
        (put("Crust", "65"), "app.range.getValue('.range-slider') == 65"),
        (tap("plus"), "loaves.value == '2'"),
        (swipe_left("Scone"), tap("Drop"), "done.includes('drop Scone')"),
        (tap("Send order"), tap("OK"), "done.includes('sent')"),
    ],
    "material": [
        (put("Nickname", "Ivy", clear=True), "plant.value == 'Ivy'"),
        (put("Gate code", "open-4-me"), "code.value == 'open-4-me'"),
        (tap("Room"), tap("Study"), "room.value == 'study'"),
        (tap("Repot"), "repot.checked"),
        (put("Reminders", "on"), "reminders.selected"),
        (put("Shade", "on"), "shade.checked && !sun.checked"),
        (put("Water", "75"), "water.value == 75"),
        (tap("Indoor"), "indoor.selected"),
        (tap("Care"), "tabs.activeTabIndex == 1"),
        (tap("History"), "done.includes('history')"),
        (tap("Favourite"), "done.includes('favourite')"),
        (tap("Remove"), wait("Remove this plant?"), tap("Yes"), "done.includes('removed')"),
    ],
    "onsen": [
        (tap("Cabin"), "cabin.checked"),
        (tap("Cabin"), "!cabin.checked"),
        (tap("Car"), "car.checked"),
        (put("Dinner", "on"), "dinner.checked"),
        (tap("Breakfast"), "breakfast.checked"),
        (tap("Dog"), "dog.checked"),
        (tap("Night"), "night.checked"),
        (put("Passenger", "Mo"), "passenger.value == 'Mo'"),
        (tap("Fares"), wait("Ten euros"), tap("Got it"), "done.includes('read')"),
        (tap("Timetable"), wait("Every hour"), tap("Close"), "done.includes('closed')"),
        (tap("Book"), tap("OK"), "done.includes('booked')"),
    ],
    "react_native": [
        (put("Title", "Odes", clear=True), "state.title == 'Odes'"),
        (put("Title", "", clear=True), "state.title == ''"),
        (put("Search", "keats\n"), "done.includes('search keats')"),
        (put("Lent out", "on"), "state.lent"),
        (tap("Signed"), "state.signed"),
        (put("Travel", "on"), "state.shelf == 'Travel'"),
        (tap("Save"), "done.includes('save')"),
        (tap("Give away"), tap("To a friend"), "done.includes('given')"),
        (tap("Book 35"), "done.includes('book 35')"),
        (tap("Book 2", "long_press", duration=700), "done.includes('held 2')"),
    ],
}


@pytest.mark.parametrize("kit", TASKS)
async def test_everyday_tasks(page, site, kit):
    await open_kit(page, site, kit)
    for *steps, outcome in TASKS[kit]:
        assert not await page.evaluate(outcome), outcome
        for step in steps:
            await do(page, step)
        try:
            await until(lambda: page.evaluate(outcome), 3)  # noqa: B023
        except TimeoutError:
            pytest.fail(f"{steps} was reported done, and {outcome} is false")


@pytest.mark.parametrize(
    ("kit", "disabled", "opener", "behind"),
    [
        ("ionic", "Unlock", "Mar 5, 2030", "Reserve"),
        ("material", "Share", "Remove", "History"),
        ("onsen", "Lounge", "Fares", "Book"),
        ("react_native", "Sell", "Give away", "Save"),
    ],
)
async def test_what_is_disabled_or_behind_a_modal_is_refused(
    page, site, kit, disabled, opener, behind
):
    await open_kit(page, site, kit)
    lines = await snapshot(page)
    assert len(set(lines)) == len(lines)
    assert (await refusal(page, tap(disabled)))["code"] == "element_disabled"
    await do(page, tap(opener, observe=True))
    assert (await refusal(page, tap(behind)))["code"] == "element_obscured"
    assert not any(behind in line for line in await snapshot(page))
    assert await page.evaluate("done") == []
