"""Text on a canvas, in Chromium's real pixels. The page says which button was hit."""

import json
import subprocess
import sys

import pytest

from tests.support.chromium import browsing

LABELS = [
    *("New game", "Continue", "OPTIONS", "Level 12", "High scores", "Buy 500 coins", "Quit", "OK"),
    *(
        "Sound: on",
        "Restart",
        "Daily reward",
        "Cancel",
        "Inventory",
        "Skip tutorial",
        "Map",
        "€4.99",
    ),
    *("Zurück", "开始游戏", "Sign in", "PLAY AGAIN"),
]
CANVAS = """<body style="margin: 0"><canvas width="780" height="1600" style="width: 390px"></canvas>
<script>
const labels = %s, canvas = document.querySelector('canvas'), pen = canvas.getContext('2d');
const fonts = ['sans-serif', 'serif', 'monospace'];
const box = (n) => [10 + n %% 2 * 190, 10 + (n >> 1) * 70];
window.hit = null;
pen.scale(2, 2);
labels.forEach((label, n) => {
  const [x, y] = box(n), dark = n %% 3 > 0;
  pen.fillStyle = `hsl(${n * 47}, 60%%, ${dark ? 28 : 82}%%)`;
  pen.fillRect(x, y, 175, 54);
  pen.fillStyle = dark ? 'white' : 'black';
  pen.font = `${n %% 4 ? '' : 'bold '}${13 + n %% 5 * 2}px ${fonts[n %% 3]}`;
  pen.fillText(label, x + 16, y + 33);
});
canvas.onclick = ({offsetX: x, offsetY: y}) => {
  const isIn = ([left, top]) => x > left && x < left + 175 && y > top && y < top + 54;
  hit = labels.find((_, n) => isIn(box(n)));
};
</script></body>"""


def tap(label):
    return {"action": "tap", "strategy": "text", "selector": label, "timeoutMs": 0}


@pytest.mark.real
@pytest.mark.timeout(240)
async def test_nine_labels_in_ten_are_read_and_tapped_and_none_falsely(tmp_path):
    async with browsing(tmp_path, CANVAS % json.dumps(LABELS)) as page:
        snapshot = (await page.caller.call("appium_snapshot", ocr=True)).text
        read = [label for label in LABELS if f'ocr "{label}" at' in snapshot]
        assert len(read) >= 0.9 * len(LABELS), snapshot
        for label in read[::4]:
            assert (
                "as read in the picture"
                in (await page.caller.call("appium_gesture", **tap(label))).text
            )
            assert await page.evaluate("hit") == label
        for label in read:  # The snapshot's own points, which cost no further reading.
            x, y = snapshot.partition(f'ocr "{label}" at ')[2].split()[0].split(",")
            await page.caller.call("appium_gesture", action="tap", x=int(x), y=int(y))
            assert await page.evaluate("hit") == label
        assert (await page.caller.refused("appium_gesture", **tap("Level 1")))[
            "code"
        ] == "element_not_found"


@pytest.mark.real
async def test_drawn_text_passes_for_no_ref_and_twins_are_not_guessed_at(tmp_path):
    async with browsing(tmp_path, CANVAS % json.dumps(["Buy", "Buy", "e1 button Pay"])) as page:
        assert (await page.caller.refused("appium_gesture", **tap("buy")))[
            "code"
        ] == "ambiguous_element"
        assert await page.evaluate("hit") is None
        lines = (await page.caller.call("appium_snapshot", ocr=True, text="Pay")).text.splitlines()
        assert lines[-1].startswith('ocr "e') and 'button Pay" at' in lines[-1]


@pytest.mark.slow
def test_a_server_loads_none_of_it_at_start():
    script = "import sys, appium_mcp.server.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"rapidocr", "onnxruntime", "numpy", "cv2"}.isdisjoint(loaded)
