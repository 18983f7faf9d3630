"""The fixed parts of an exported WebdriverIO spec, which Node's own test runner runs."""

HEAD = """
import {after, before, test} from 'node:test';
import {remote} from 'webdriverio';

const capabilities = $capabilities;
let driver;

before(async () => {
  const url = new URL(process.env.APPIUM_URL ?? 'http://127.0.0.1:4723');
  const token = process.env.APPIUM_MCP_TOKEN;
  const asked = {...capabilities, ...JSON.parse(process.env.APPIUM_CAPABILITIES ?? '{}')};
  // Only a lab has such a build, so elsewhere the installed one is used.
  if (!token && asked['appium:app']?.startsWith('artifact:')) delete asked['appium:app'];
  driver = await remote({
    protocol: url.protocol.slice(0, -1),
    hostname: url.hostname,
    port: Number(url.port) || (url.protocol === 'https:' ? 443 : 80),
    path: url.pathname,
    headers: token ? {Authorization: `Bearer ${token}`} : {},
    logLevel: 'silent', // Its log would show passwords.
    connectionRetryCount: 0, // A tap must not be sent twice.
    capabilities: {...asked, 'wdio:enforceWebDriverClassic': true}, // BiDi has no `mobile:`.
  });
});

after(() => driver?.deleteSession());

function secret(name) {
  if (process.env[name] === undefined) throw new Error(`Set ${name}`);
  return process.env[name];
}
"""

FUNCTIONS = {
    "until": """
async function until(locator, wanted, holds, seconds = 10) {
  const look = async () => {
    const references = await driver.findElements(...locator);
    return holds(await Promise.all(references.map((reference) => driver.$(reference))));
  };
  const timeoutMsg = `${locator.join(' ')} is not ${wanted}`;
  return driver.waitUntil(look, {timeout: seconds * 1000, interval: 200, timeoutMsg});
}
""",
    "any": """
async function any(elements, holds) {
  for (const element of elements) if (await holds(element)) return true;
  return false;
}
""",
    "find": """
// The one element that matches; with no locator, the one that has the focus.
async function find(locator) {
  if (locator === null) return driver.$(await driver.getActiveElement());
  return until(locator, 'one element', (found) => found.length === 1 && found[0]);
}
""",
    "expect_visible": """
async function expectVisible(locator, seconds) {
  await until(locator, 'visible', (found) => any(found, (e) => e.isDisplayed()), seconds);
}
""",
    "expect_gone": """
async function expectGone(locator, seconds) {
  const gone = async (found) => !(await any(found, (e) => e.isDisplayed()));
  await until(locator, 'gone', gone, seconds);
}
""",
    "expect_enabled": """
async function expectEnabled(locator, seconds) {
  await until(locator, 'enabled', (found) => any(found, (e) => e.isEnabled()), seconds);
}
""",
    "expect_disabled": """
async function expectDisabled(locator, seconds) {
  const disabled = async (element) => !(await element.isEnabled());
  await until(locator, 'disabled', (found) => any(found, disabled), seconds);
}
""",
    "expect_attribute": """
async function expectAttribute(locator, name, value, seconds) {
  const holds = async (element) => (await element.getAttribute(name)) === value;
  await until(locator, `${name}=${value}`, (found) => any(found, holds), seconds);
}
""",
    "expect_text": """
async function expectText(locator, text, seconds) {
  const reads = async (element) => (await element.getText()) === text;
  await until(locator, text, (found) => any(found, reads), seconds);
}
""",
    "tap": """
async function tap(locator) {
  await (await find(locator)).click();
}
""",
    "clear": """
async function clear(locator) {
  await (await find(locator)).clearValue();
}
""",
    "type_text": """
async function typeText(locator, text) {
  await (await find(locator)).addValue(text);
}
""",
    "type_code": """
async function typeCode(boxes, code) {
  const found = [];
  for (const box of boxes) found.push(await find(box));
  for (const [index, box] of found.entries()) await box.addValue(code[index]);
}
""",
    "turn_wheel": """
// Android's wheel shows its value in a field, between buttons for the values next to it.
async function turnWheel(locator, value) {
  const wheel = await find(locator);
  for (const side of [-1, 0]) {
    for (let step = 0; step < 200; step++) {
      if ((await wheel.$('android.widget.EditText').getText()) === value) return;
      const buttons = await wheel.$$('android.widget.Button').getElements();
      await buttons.at(side).click();
    }
  }
  throw new Error(`The wheel has no ${value}`);
}
""",
    "perform": """
async function perform(sources) {
  await driver.performActions(sources);
}
""",
    "press_keys": """
async function pressKeys(keys) {
  const actions = [...keys].flatMap((value) => [{type: 'keyDown', value}, {type: 'keyUp', value}]);
  await perform([{type: 'key', id: 'keyboard', actions}]);
}
""",
    "touch": """
// Each finger's strokes are [x, y, end x, end y, hold ms, move ms, rest ms].
async function touch(...fingers) {
  await perform(fingers.map((strokes, number) => ({
    type: 'pointer',
    id: `finger${number}`,
    parameters: {pointerType: 'touch'},
    actions: strokes.flatMap(([x, y, endX, endY, hold, move, rest], turn) => [
      {type: 'pause', duration: turn ? 100 : 0},
      {type: 'pointerMove', duration: 0, x, y},
      {type: 'pointerDown', button: 0},
      {type: 'pause', duration: hold},
      {type: 'pointerMove', duration: move, x: endX, y: endY},
      {type: 'pause', duration: rest},
      {type: 'pointerUp', button: 0},
    ]),
  })));
}
""",
    "press": """
async function press(locator, hold, times) {
  const box = await driver.getElementRect((await find(locator)).elementId);
  const centre = [Math.floor(box.x + box.width / 2), Math.floor(box.y + box.height / 2)];
  await touch(Array(times).fill([...centre, ...centre, hold, 0, 0]));
}
""",
    "go_back": """
async function goBack() {
  await driver.back();
}
""",
    "mobile": """
async function mobile(method, args) {
  await driver.execute(`mobile: ${method}`, args);
}
""",
    "rotate": """
async function rotate(orientation) {
  await driver.setOrientation(orientation);
}
""",
    "switch_context": """
async function switchContext(name) {
  await driver.switchContext(name);
}
""",
    "open_link": r"""
async function openLink(url, app) {
  // Android's driver hands the link to a shell.
  const quoted = url.replace(/[ "]/g, encodeURIComponent).replace(/['`$;|<>(){}\\]/g, '\\$&');
  await mobile('deepLink', {url: driver.isAndroid ? quoted : url, ...app});
}
""",
    "open_page": """
async function openPage(url) {
  await driver.url(url);
}
""",
    "install_app": """
async function installApp(app) {
  await mobile('installApp', driver.isAndroid ? {appPath: app} : {app});
}
""",
    "set_clipboard": """
async function setClipboard(text) {
  const content = Buffer.from(text).toString('base64');
  await mobile('setClipboard', {content, contentType: 'plaintext'});
}
""",
    "set_pasteboard": """
// A real iPhone lets only the app in front use it, so WebDriverAgent goes there.
async function setPasteboard(text, agent) {
  const {bundleId} = await driver.execute('mobile: activeAppInfo');
  await mobile('activateApp', {bundleId: agent}).catch(() => {}); // A simulator needs none.
  await setClipboard(text);
  const read = Buffer.from(await driver.execute('mobile: getClipboard'), 'base64').toString();
  if (read !== text) throw new Error('The pasteboard did not take the text');
  await mobile('activateApp', {bundleId});
}
""",
    "update_settings": """
async function updateSettings(settings) {
  await driver.updateSettings(settings);
}
""",
}
