"""Points and rectangles, in the units that the driver taps in."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Direction = Literal["up", "down", "left", "right"]


class Point(NamedTuple):
    x: int
    y: int


class Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def sized(cls, x: float, y: float, width: float, height: float) -> "Rect":
        return cls(round(x), round(y), round(x + width), round(y + height))

    @classmethod
    def around(cls, rects: Iterable["Rect"]) -> "Rect":
        lefts, tops, rights, bottoms = zip(*rects, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def empty(self) -> bool:
        return self.right <= self.left or self.bottom <= self.top

    @property
    def area(self) -> int:
        return 0 if self.empty else self.width * self.height

    @property
    def centre(self) -> Point:
        return Point((self.left + self.right) // 2, (self.top + self.bottom) // 2)

    def overlap(self, other: "Rect") -> "Rect":
        """The part that both cover, which is `empty` when there is none."""
        return Rect(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def moved(self, by: Point) -> "Rect":
        return Rect(self.left + by.x, self.top + by.y, self.right + by.x, self.bottom + by.y)

    def holds(self, point: Point) -> bool:
        return self.left <= point.x < self.right and self.top <= point.y < self.bottom

    def encloses(self, other: "Rect") -> bool:
        return self.overlap(other) == other

    def is_about(self, other: "Rect | None") -> bool:
        """Equal but for rounding."""
        return other is not None and all(abs(a - b) <= 1 for a, b in zip(self, other, strict=True))

    def without(self, other: "Rect") -> "Rect":
        """The largest rectangle that is left when `other` is taken away."""
        if self.overlap(other).empty:
            return self
        return max(
            self._replace(bottom=other.top),
            self._replace(top=other.bottom),
            self._replace(right=other.left),
            self._replace(left=other.right),
            key=lambda side: side.area,
        )


NOWHERE = Rect(0, 0, 0, 0)
