"""Chooses each minute's size from the minutes up to it. The controller and every backtest run this.

A price says how many minutes of a spare pod one waiting pod is worth, and at each price one size costs the
least. Every price is scored all the time, and each hour the lowest that has been keeping the target is taken.
"""

from dataclasses import dataclass, field, fields, replace
from io import BytesIO

import numpy as np

from capacity.domain.self_sizing.forecast import HISTORY, Forecast, fit
from capacity.domain.self_sizing.levels import DAY, HOUR, UNKNOWN, WEEK, Counts, Levels, Reals, trailing
from capacity.domain.self_sizing.replay import waiting
from capacity.domain.self_sizing.signals import LOOK_BACK

HOLD = 10  # Minutes for which room that it has asked for is kept, so that nodes do not come and go.
_PRICES = np.geomspace(0.3, 1e5, 36)
_FEWEST_MINUTES, _FEWEST_PODS = 22 * HOUR, 20  # Scored, before there is a price.
_FADING = 0.5 ** (HOUR / WEEK)
_MANY_PODS = 300  # With fewer, a share says little.
_UNAVOIDABLE = 0.5  # The weight of pods that waited at every price.
_WORST_HOUR = 0.4  # Of all the waits that the target allows, one hour counts for at most so much.
_SLACK = 0.3  # Where the target is out of reach, this part of its allowance is not chased at any price.
_GAIN = 1.5


@dataclass
class Sizer:
    target: float  # From 0 to 1.
    lead: int
    start: int  # Its days and hours count from this minute.
    done: int = 0  # The minutes since then that have their size.
    price: int = UNKNOWN  # A position among the prices.
    forecast: Forecast | None = None
    # The latest sizes by price, before they are held.
    asked: Counts = field(default_factory=lambda: np.zeros((0, len(_PRICES)), np.int64))
    # The pods that waited at each price; then those at the price in force, all new pods, and the minutes.
    this_hour: Reals = field(default_factory=lambda: np.zeros(len(_PRICES) + 3))
    so_far: Reals = field(default_factory=lambda: np.zeros(len(_PRICES) + 3))

    @property
    def minute(self) -> int:
        """The next one to get a size."""
        return self.start + self.done

    @property
    def has_learnt(self) -> bool:
        return self.forecast is not None and self.price != UNKNOWN

    def fits_before(self, end: int) -> bool:
        """Whether a day begins before then, which takes a fit."""
        return self.minute + -self.done % DAY < end

    def reads_from(self, end: int) -> int:
        """The first minute that `advance` needs to get there."""
        return self.minute - (HISTORY if self.fits_before(end) else LOOK_BACK + HOUR)

    def advance(self, levels: Levels, most: int | None = None, learns: bool = True) -> Counts:
        """Gives the sizes from its minute to the end of the levels, `UNKNOWN` where it has none.

        Pods and size together stay within `most`. How the minutes are split over calls changes no size.
        """
        sizes = [np.zeros(0, np.int64)]
        while self.minute < levels.end:
            if learns and not self.done % DAY:
                history = levels.between(max(self.minute - HISTORY, self.start), self.minute)
                self.forecast = fit(history, self.lead, self.forecast) if self.done else None
            end = min(self.minute + DAY - self.done % DAY, levels.end)
            sizes.append(self._within_a_day(levels.between(self.minute - LOOK_BACK - HOUR, end), most))
        return np.concatenate(sizes)

    def trial(self, levels: Levels, most: int | None) -> Counts:
        """Gives the sizes that these levels would get from today's fit, and stays as it is."""
        return replace(self, this_hour=self.this_hour.copy()).advance(levels, most, learns=False)

    def _within_a_day(self, levels: Levels, most: int | None) -> Counts:
        count = levels.end - self.minute
        sizes = np.full(count, UNKNOWN)
        if not self.forecast:
            self.done, self.asked = self.done + count, self.asked[:0]
            return sizes
        expected, choices = self.forecast.waiting(levels, count, self.start, self.lead), self.forecast.sizes
        costs = choices + _PRICES[:, None] * expected[:, None]
        asked = np.concatenate([self.asked, choices[costs.argmin(axis=-1)]])
        self.asked, levels = asked[-HOLD - self.lead :], levels.between(levels.end - len(asked), levels.end)
        held = _held(asked, levels.filled[:, None], most)
        waited = waiting(levels, held, self.lead)[-count:]
        held, new, known = held[-count:], levels.new[-count:], levels.known[-count:]

        for hour in np.split(np.arange(count), range(-self.done % HOUR or HOUR, count, HOUR)):
            by_price = waited[hour].sum(axis=0)
            self.this_hour += [*by_price, 0, new[hour].sum(), known[hour].sum()]
            if self.price != UNKNOWN:
                sizes[hour] = held[hour, self.price]
            self.done += len(hour)
            if not self.done % HOUR:
                self._choose_price()
        return np.where(known, sizes, UNKNOWN)

    def _choose_price(self) -> None:
        hour, self.this_hour, allowed = self.this_hour, np.zeros_like(self.this_hour), 1 - self.target
        by_price = hour[: len(_PRICES)]
        by_price -= (1 - _UNAVOIDABLE) * by_price[-1]
        if (excess := by_price[self.price] - _WORST_HOUR * allowed * (self.so_far[-2] + hour[-2])) > 0:
            by_price *= 1 - excess / by_price[self.price]
        hour[-3] = allowed * hour[-2] if self.price == UNKNOWN else by_price[self.price]
        self.so_far = self.so_far * _FADING ** (hour[-1] / HOUR) + hour
        by_price, (own, pods, minutes) = self.so_far[:-3], self.so_far[-3:]
        if self.price == UNKNOWN and (minutes < _FEWEST_MINUTES or pods < _FEWEST_PODS):
            return
        # It makes up for the waits that it has caused beyond the target, and spends what it has saved.
        debt = (own - allowed * pods) / (allowed * (pods + _MANY_PODS))
        aim = allowed * np.clip(np.exp(-_GAIN * debt), 0.4, 2)
        self.price = int(np.argmax(by_price <= max(aim * pods, by_price.min() + _SLACK * allowed * pods)))

    def to_bytes(self) -> bytes:
        arrays = {name: value for name, value in vars(self).items() if name != "forecast"}
        np.savez_compressed(file := BytesIO(), **arrays, **(vars(self.forecast) if self.forecast else {}))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Sizer":
        arrays = dict(np.load(BytesIO(data)))
        fitted = {each.name: arrays.pop(each.name) for each in fields(Forecast) if each.name in arrays}
        own = {name: value if value.ndim else value.item() for name, value in arrays.items()}
        return cls(**own, forecast=Forecast(**fitted) if fitted else None)


def _held(asked: Counts, pods: Counts, most: int | None) -> Counts:
    """Keeps what was asked for lately. Pods that came have used part of it, and pods that went add none."""
    held = np.minimum(trailing(asked, HOLD).max(axis=-1), trailing(asked + pods, HOLD).max(axis=-1) - pods)
    return held if most is None else np.clip(most - pods, 0, held)
