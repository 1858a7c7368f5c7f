"""Foresees, for each size, how many pods would wait within the lead if that size were held now.

A few small networks scale the long-run figure up or down by the minute's signals. They are fitted by
Poisson likelihood, which tells rare from very rare where a squared error cannot. The fit is seeded.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capacity.domain.self_sizing import signals
from capacity.domain.self_sizing.levels import DAY, MOST_PODS, Counts, Levels, Reals, trailing

HISTORY = 28 * DAY  # That a fit reads.
# Every size up to 32, and from there in steps of 6%.
_SIZES = np.append(np.arange(32), np.geomspace(32, MOST_PODS, 180).round().astype(np.int64))
_FEWEST_MINUTES, _FEWEST_PODS = DAY // 2, 10
_HALF_LIFE = 14 * DAY
_NETWORKS, _HIDDEN, _KNOTS = 3, 16, 4
_STEPS, _BATCH, _RATE, _DECAY = 100, 128, 0.01, 0.4
_NOISE = 0.7  # On each signal while fitting, so that one odd hour is not learnt by heart.
_NEW_GROUND = 1.2  # Beyond so many times the most pods it has seen, no minute counts as safer than usual.
_FLOOR = 0.005  # Of the long-run figure: no minute is quite safe.
# What came lately may come again, whatever the networks say. That covers a storm unlike any before.
_LATELY = np.arange(1 - signals.LOOK_BACK, 1)
_LATELY_WEIGHTS = 0.008 * np.exp(_LATELY / 15) + 0.0005 * np.exp(_LATELY / 120)


@dataclass(frozen=True)
class Forecast:
    """A fit, which serves the day that follows it."""

    sizes: Counts
    long_run: Reals  # By size.
    knots: Reals  # How much each of the networks' outputs bears on each size.
    centre: Reals  # These two bring the signals to one scale.
    spread: Reals
    hidden: Reals
    output: Reals
    usual: NDArray[Any]  # For each minute of the day.
    usual_rate: Reals
    highest: Reals  # Of the pods. Above that, the networks have seen nothing.

    def waiting(self, levels: Levels, count: int, day_start: int, lead: int) -> Reals:
        """Makes a row for each of the last `count` minutes, with a column for each size."""
        at = np.arange(len(levels.pods) - count, len(levels.pods))
        minutes, of_late = levels.first + at, signals.recent(levels, float(self.usual_rate))[at]
        inputs = signals.inputs(minutes, of_late, self.usual[(minutes - day_start) % DAY])
        factors, _ = _run(_scaled(inputs, self.centre, self.spread), self.hidden, self.output, self.knots)
        is_new_ground = levels.filled[at, None] > _NEW_GROUND * self.highest
        factor = np.maximum(factors.mean(axis=0) + _FLOOR, is_new_ground)
        learnt = np.minimum.accumulate(factor * self.long_run, axis=1)
        return learnt + _pods_above(levels, at, _LATELY, lead * _LATELY_WEIGHTS, self.sizes)


def fit(levels: Levels, lead: int, earlier: Forecast | None) -> Forecast | None:
    """Fits these whole days, going on from the `earlier` networks. Too little history gives None."""
    at = np.flatnonzero(trailing(levels.known, lead + 1).all(axis=-1)[lead:])
    if len(at) < _FEWEST_MINUTES or levels.new.sum() < _FEWEST_PODS:
        return None
    sizes = _SIZES[: np.searchsorted(_SIZES, max(2 * levels.pods.max(), 60)) + 1]
    rises = (levels.filled - trailing(levels.filled, lead + 1).min(axis=-1)) * (levels.new > 0)
    most, highest = _largest_repeated(rises), _largest_repeated(levels.pods)
    learnt = sizes[: np.searchsorted(sizes, most)]
    ahead = np.arange(1, lead + 1), np.ones(lead), np.append(learnt, most)
    days = np.split(at, range(DAY, len(at), DAY))
    above = np.concatenate([_pods_above(levels, each, *ahead) for each in days])
    waited = above[:, :-1] - above[:, -1:]
    if not waited.any():
        return None

    weights = 0.5 ** ((at[-1] - at) / _HALF_LIFE)
    long_run = np.average(waited, axis=0, weights=weights)
    place = (1 - long_run / long_run[0] + learnt / most) / 2
    knots = np.maximum(1 - np.abs(place * (_KNOTS - 1) - np.arange(_KNOTS)[:, None]), 0)
    usual, rate = signals.usual(levels, lead), levels.new.sum() / levels.known.sum()
    inputs = signals.inputs(levels.first + at, signals.recent(levels, rate)[at], usual[at])
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.2
    spread[-2:] /= 2  # The clock is exact, so it takes less of the noise.
    layers = _train(_scaled(inputs, centre, spread), waited, weights, long_run, knots, earlier)
    rest = 0, len(sizes) - len(learnt)
    padded = np.pad(long_run, rest), np.pad(knots, ((0, 0), rest))
    return Forecast(
        sizes,
        *padded,
        centre,
        spread,
        *layers,
        usual[-DAY:].astype(np.float32),
        np.array(rate),
        np.array(highest),
    )


def _largest_repeated(counts: Counts) -> int:
    """What only one day has seen is a freak, and is learnt only as far as the next day's largest."""
    by_day = np.sort(counts.reshape(-1, DAY).max(axis=1))
    return int(by_day[-2] if np.count_nonzero(by_day > 0) > 2 else by_day[-1])


def _pods_above(levels: Levels, at: Counts, offsets: Counts, weights: Reals, sizes: Counts) -> Reals:
    """Counts, for these minutes and each size, the new pods at these offsets that were above that room."""
    when = np.maximum(at[:, None] + offsets, 0)
    top = levels.filled[when] - levels.filled[at, None]
    rows, columns = np.nonzero((levels.new[when] > 0) & (top > 0))
    above = np.clip(top[rows, columns, None] - sizes, 0, levels.new[when[rows, columns], None])
    totals = np.zeros((len(at), len(sizes)))
    if len(rows):
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        totals[rows[starts]] = np.add.reduceat(above * weights[columns, None], starts)
    return totals


def _scaled(inputs: Reals, centre: Reals, spread: Reals) -> Reals:
    return (inputs - centre) / spread


def _run(inputs: Reals, hidden: Reals, output: Reals, knots: Reals) -> tuple[Reals, Reals]:
    """Gives each network's factors, and its hidden layer. The last row of a layer is its bias."""
    active = np.maximum(inputs @ hidden[:, :-1] + hidden[:, -1:], 0)
    return np.exp(np.minimum((active @ output[:, :-1] + output[:, -1:]) @ knots, 9)), active


def _train(
    inputs: Reals, waited: Reals, weights: Reals, long_run: Reals, knots: Reals, earlier: Forecast | None
) -> tuple[Reals, Reals]:
    """Runs Adam. Half of each batch is of minutes before a rise, as those may be few."""
    random, width = np.random.default_rng(len(inputs)), inputs.shape[1]
    if earlier:
        layers, steps = (earlier.hidden.copy(), earlier.output.copy()), _STEPS
    else:
        hidden = random.normal(0, width**-0.5, (_NETWORKS, width + 1, _HIDDEN))
        layers, steps = (hidden, np.zeros((_NETWORKS, _HIDDEN + 1, _KNOTS))), 2 * _STEPS
    rises = (waited[:, 0] > 0).astype(np.int64)
    chance = weights / np.bincount(rises, weights)[rises]
    chance /= chance.sum()
    importance = weights / weights.sum() / chance / _BATCH
    emphasis = (long_run + 0.02 * long_run[0]) ** -0.3  # Large rises are rare, and decide the size.
    emphasis /= emphasis @ long_run
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in layers]
    for step, rows in enumerate(random.choice(len(inputs), (steps, _NETWORKS, _BATCH), p=chance), 1):
        noisy = inputs[rows] + _NOISE * random.standard_normal((_BATCH, width))
        factors, active = _run(noisy, *layers, knots)
        error = ((factors * long_run - waited[rows]) * emphasis * importance[rows, None]) @ knots.T
        hidden_error = (error @ layers[1][:, :-1].mT) * (active > 0)
        gradients = _gradient(noisy, hidden_error), _gradient(active, error)
        for layer, gradient, (mean, square) in zip(layers, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
            layer -= _RATE * (1 - step / (steps + 1)) * (move + _DECAY * layer)
    return layers


def _gradient(inputs: Reals, error: Reals) -> Reals:
    return np.concatenate([inputs.mT @ error, error.sum(axis=1, keepdims=True)], axis=1)
