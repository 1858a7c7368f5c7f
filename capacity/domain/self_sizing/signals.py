"""What a minute's forecast goes by: the last hours, and this time on earlier days."""

import numpy as np

from capacity.domain.self_sizing.levels import DAY, HOUR, Counts, Levels, Reals, trailing

LOOK_BACK = 4 * HOUR  # Of `recent`.
_DAYS_BACK = 14


def recent(levels: Levels, usual_rate: float) -> Reals:
    """Makes a row for each minute. In a gap, pods are taken to have come at their usual rate."""
    pods, new = levels.filled, np.where(levels.known, levels.new, usual_rate)
    columns = (
        pods,
        levels.change,
        *(_sum(new, minutes) for minutes in (5, 15, HOUR, LOOK_BACK)),
        *(trailing(pods, minutes).max(axis=-1) - pods for minutes in (10, HOUR)),
        pods - trailing(pods, 16)[:, 0],
        _sum(pods, HOUR) / HOUR - pods,
        _minutes_since(new > 0),
        _minutes_since((levels.change != 0) | ~levels.known),
    )
    return np.column_stack(columns)


def usual(levels: Levels, lead: int) -> Reals:
    """Makes a row for each minute of these whole days, and of the next, from the days before it alone.

    The first three columns are levels, and the others rises. Unknown ones are NaN.
    """
    pods = np.where(levels.known, levels.pods, np.nan)
    peak, later_peak = _peak_ahead(pods, lead), _peak_ahead(pods, 10)
    rise = np.maximum(peak - pods, 0)
    around = {minutes: _mean_around(rise, minutes) for minutes in (2, 5, 30)}
    by_hour = _mean_before(rise.reshape(-1, HOUR), 24)[::24]  # For jobs that start at one minute each hour.
    columns = (
        _mean_of_days(peak, 7),
        _days_earlier(later_peak, 1),
        _days_earlier(later_peak, 7),
        _mean_of_days(rise, _DAYS_BACK),
        _mean_of_days(around[5], 7),
        _mean_of_days(around[30], 7),
        _days_earlier(around[2], 1),
        _days_earlier(around[5], 7),
        np.tile(by_hour, 24).ravel(),
    )
    return np.column_stack(columns)


def inputs(minutes: Counts, of_late: Reals, of_earlier_days: Reals) -> Reals:
    """Joins the rows of `recent` and `usual`, on a scale that suits small and large workloads alike."""
    earlier = of_earlier_days.astype(np.float64)
    earlier[:, :3] -= of_late[:, :1]
    figures = np.column_stack([of_late, np.nan_to_num(earlier)])
    clock = minutes % DAY * (2 * np.pi / DAY)
    return np.column_stack([np.sign(figures) * np.log1p(np.abs(figures)), np.sin(clock), np.cos(clock)])


def _sum(values: Counts | Reals, minutes: int) -> Reals:
    totals = np.cumsum(np.concatenate([np.zeros(minutes), values]))
    return totals[minutes:] - totals[:-minutes]


def _minutes_since(happened: np.ndarray) -> Counts:
    minutes = np.arange(len(happened))
    return np.minimum(minutes - np.maximum.accumulate(np.where(happened, minutes, -LOOK_BACK)), LOOK_BACK)


def _peak_ahead(pods: Reals, minutes: int) -> Reals:
    later = np.append(pods[1:], np.nan)
    return trailing(later[::-1], minutes).max(axis=-1)[::-1]


def _mean_around(values: Reals, minutes: int) -> Reals:
    padded = np.append(values, np.full(minutes, np.nan))
    total, known = (_sum(each, 2 * minutes + 1) for each in (np.nan_to_num(padded), ~np.isnan(padded)))
    return _divided(total, known)[minutes:]


def _mean_of_days(values: Reals, days: int) -> Reals:
    return _mean_before(values.reshape(-1, DAY), days).ravel()


def _mean_before(rows: Reals, most: int) -> Reals:
    """For each row and one more, the mean of what is known in the `most` rows before it."""
    padded = np.concatenate([np.full((most + 1, rows.shape[1]), np.nan), rows])
    total, known = (np.cumsum(each, axis=0) for each in (np.nan_to_num(padded), ~np.isnan(padded)))
    return _divided(total[most:] - total[:-most], known[most:] - known[:-most])


def _days_earlier(values: Reals, days: int) -> Reals:
    return np.append(np.full(days * DAY, np.nan), values)[: len(values) + DAY]


def _divided(total: Reals, known: np.ndarray) -> Reals:
    return np.where(known > 0, total / np.maximum(known, 1), np.nan)
