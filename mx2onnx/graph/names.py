"""Making names unique."""

from collections.abc import Iterable


class Names:
    """Hands out unique names: `name`, then `name_1`, `name_2`, and so on."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._clashes = dict.fromkeys(taken, 0)

    def claim(self, wish: str) -> str:
        name = wish
        while name in self._clashes:
            self._clashes[wish] += 1
            name = f"{wish}_{self._clashes[wish]}"
        self._clashes[name] = 0
        return name
