"""A number for each coefficient, by name."""

from collections.abc import Iterator, Mapping

from lminfer.arrays import Floats
from lminfer.errors import suggestion
from lminfer.table.table import UnknownColumnError
from lminfer.text.catalogue import testing


class ByName(Mapping[str, float]):
    def __init__(self, names: list[str], values: Floats) -> None:
        self._values: dict[str, float] = dict(zip(names, values.tolist(), strict=True))

    def __getitem__(self, name: str) -> float:
        if name not in self._values:
            hint = suggestion(str(name), list(self._values), "coefficients")
            raise UnknownColumnError(testing.unknown_coefficient(str(name), hint))
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)
