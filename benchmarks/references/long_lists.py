"""Page sources of any size."""

from tests.devices.screen import sources


def android_list(nodes: int) -> str:
    def row(n: int) -> str:
        top = 200 + 100 * n
        share = sources.view(
            "ImageButton", (900, top, 1000, top + 100), desc="Share", clickable=True
        )
        return sources.row(
            top, sources.label(f"Row {n}", top), sources.label("Today", top + 50), share
        )

    return sources.android(sources.recycler(*map(row, range(nodes // 4))))


def ios_list(nodes: int) -> str:
    def cell(n: int) -> str:
        title = sources.xcui("StaticText", (20, 44 * n, 200, 44), label=f"Row {n}")
        return sources.xcui("Cell", (0, 44 * n, 400, 44), title, visible=n < 18)

    return sources.ios(sources.xcui("Table", sources.PHONE, *map(cell, range(nodes // 2))))
