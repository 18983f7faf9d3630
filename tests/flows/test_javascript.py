import re

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from appium_mcp.flows import fake_data
from appium_mcp.flows.javascript import JavaScript
from appium_mcp.flows.variables import Variables
from appium_mcp_base.errors import CallError


@pytest.fixture
async def variables():
    javascript = JavaScript(seconds=3)
    yield Variables({"WHO": "bot", "PIN": "${secrets.PIN}"}, "ios", javascript)
    await javascript.close()


async def test_scripts_see_variables_and_share_output(variables):
    await variables.run_script("const n = 2; output.list = [n, WHO]; maestro.copiedText = 'é'")
    await variables.run_script("const n = 3; console.log('n is', n)")
    text = "${output.list[1]} on ${maestro.platform}: ${UNSET || relativePoint(0.5, 1)}"
    assert await variables.text(text) == "bot on ios: 50%,100%"
    assert (variables.copied_text, variables.logged) == ("é", ["n is 3"])


@pytest.mark.promise(32)
async def test_a_secret_is_not_among_what_a_script_sees(variables):
    assert variables.secret("${PIN}").name == "PIN"
    assert await variables.run_script("[typeof PIN, typeof secrets]") == "undefined,undefined"
    with pytest.raises(CallError, match="whole text"):
        await variables.text("a${PIN}")


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("while (true) {}", "ran for over 3 s"),
        ("const all = []; while (true) all.push(new ArrayBuffer(1e7))", "memory"),
        ("(function again() { again() })()", "stack"),
        ("nothing.here", "TypeError"),
        ("Promise.reject(new Error('no stock')); 1", "no stock"),
        ("(async () => { await 1; throw new Error('no stock') })()", "no stock"),
        ("(async () => { throw new Error('no stock') })();\noutput.a = 1", "no stock"),
        ("async function main() { throw 'no stock' }\nmain();\nconsole.log(1)", "no stock"),
        ("const go = async () => 1;\ngo().then(() => { throw 'no stock' }); 1", "no stock"),
        ("new Promise(() => {})", "never settled"),
        ("faker.pokemon().name()", "faker has no pokemon.name"),
        ("http.get('file:///flow.yaml')", "No connection adapters"),
    ],
)
async def test_a_script_that_goes_wrong_is_stopped(variables, script, said):
    with pytest.raises(CallError, match=said):
        await variables.run_script(script)
    assert await variables.run_script("1 + 1") == "2"


async def test_a_script_calls_a_back_end(variables):
    async def echo(request):
        return web.json_response([request.headers["Who"], await request.text()], status=201)

    async with RawTestServer(echo) as server:
        call = f"http.post('{server.make_url('/')}', {{headers: {{Who: WHO}}, body: 'hi'}})"
        script = f"const got = {call}; [got.status, ...json(got.body)]"
        assert await variables.run_script(script) == "201,bot,hi"


async def test_what_a_script_declares_is_its_own(variables):
    script = "var WHO = 'me'; function twice(x) { return x + x } twice(WHO)"
    assert await variables.run_script(script) == "meme"
    assert await variables.run_script("[WHO, typeof twice]") == "bot,undefined"


async def test_a_condition_with_a_dollar_in_it_is_still_evaluated(variables):
    assert await variables.filled({"true": "${WHO == '$5'}"}) == {"true": "false"}


async def test_a_promise_runs_to_its_end_and_a_handled_rejection_is_no_failure(variables):
    script = """
async function main() {
  try { await Promise.reject(new Error('first')) } catch (error) { output.caught = error.message }
  throw new Error('second');
}
main().catch((error) => { output.caught += ' ' + error.message });
"""
    await variables.run_script(script)
    assert await variables.text("${output.caught}") == "first second"


async def test_a_redirect_is_followed_and_a_form_is_sent_with_its_file(variables, tmp_path):
    async def handle(request):
        if request.path == "/old":
            raise web.HTTPTemporaryRedirect("/new")
        form = await request.post()
        with form["photo"].file as file:
            sent = [form["who"], form["photo"].content_type, file.read().decode()]
        return web.json_response(sent, headers={"X-Auth-Token": "t0"})

    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/a.png").write_text("pixels")
    async with RawTestServer(handle) as server:
        form = "{who: WHO, photo: {filePath: 'a.png', mediaType: 'image/png'}}"
        script = f"const got = http.post('{server.make_url('/old')}', {{multipartForm: {form}}});"
        script += "[got.headers['x-auth-token'], ...json(got.body)]"
        assert await variables.run_script(script, tmp_path / "scripts") == "t0,bot,image/png,pixels"


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        ("faker.internet().emailAddress()", r"\S+@example\.\w+"),
        ("faker.number().numberBetween(3, 4) + 1", "4"),
        ("faker.bothify('??-##')", r"[a-z]{2}-\d{2}"),
        ("""faker.expression("#{Name.first_name} #{number.digits '3'}")""", r"[A-Z]\w+ \d{3}"),
    ],
)
async def test_faker_makes_up_data(variables, call, pattern):
    assert re.fullmatch(pattern, await variables.run_script(call))


def test_every_call_that_is_passed_on_to_faker_is_one_of_its_own():
    for provider, methods in fake_data._BY_FAKER.items():
        for method in methods.split():
            assert fake_data.fake(f"{provider}.{method.partition('=')[0]}", []) is not None
