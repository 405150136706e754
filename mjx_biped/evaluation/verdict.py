"""Measures, the limits that they are held to, and the result."""

from typing import Any, NamedTuple

Measures = dict[str, Any]  # None where no episode stayed upright to be measured


class Limit(NamedTuple):
    measure: str
    label: str
    form: str  # formats the measure and its limits
    at_least: bool = True
    to_pass: float | None = None
    to_ship: float | None = None
    power: float = 0.0  # of the robot's size, which scales both

    def scaled(self, size: float) -> "Limit":
        to_pass, to_ship = (x and x * size**self.power for x in (self.to_pass, self.to_ship))
        return self._replace(to_pass=to_pass, to_ship=to_ship)

    def met(self, measures: Measures, bound: float | None) -> bool:
        value = measures[self.measure]
        if bound is None or value is None:
            return bound is None
        return bool(value >= bound if self.at_least else value <= bound)


def verdict(
    test: str, limits: tuple[Limit, ...], measures: Measures, size: float = 1.0
) -> dict[str, Any]:
    limits = tuple(limit.scaled(size) for limit in limits)
    failed = [limit.measure for limit in limits if not limit.met(measures, limit.to_pass)]
    return {
        "test": test,
        "passed": not failed,
        "failed": failed,
        "meets_shipped_row": not failed and all(x.met(measures, x.to_ship) for x in limits),
        "measures": measures,
        "size": size,
    }
