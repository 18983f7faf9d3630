from tests.support.lab import running_lab
from tests.support.virtual_time import run_in_virtual_time
from tests.tools.screen.sign_in import sign_in, trips_of_sign_in


def test_a_snapshot_and_an_observed_sign_in_take_few_trips_to_the_phone(tmp_path, platform):
    async def trips_taken():
        async with running_lab(tmp_path, reaction_ms=2000) as lab:
            assert "Welcome" in (await sign_in(lab.caller(), platform))[2][2]
            return trips_of_sign_in(lab)

    trips = run_in_virtual_time(trips_taken())
    assert len(trips) <= 16, trips
    assert trips.count("source") <= 8
