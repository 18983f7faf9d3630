from tests.whole.compatibility.surface import RELEASED, surface


async def test_all_that_was_released_is_still_there(tmp_path):
    """Lines are only ever added to the list. To take one out is to break somebody's program."""
    released = set(RELEASED.read_text().splitlines())
    assert sorted(released - await surface(tmp_path)) == []
