"""Made-up loads by the minute, and buffers that size themselves for them."""

import numpy as np

from capacity.domain.names import PREFIX
from capacity.domain.self_sizing.levels import DAY, Levels
from tests.support.manifests import buffer

MONDAY = 29_977_920 + 4 * DAY - 29_977_920 % (7 * DAY)  # In minutes since 1970, at 00:00 UTC.


def office(days, seed=0, first=MONDAY):
    """Waves of up to 2 pods, and of up to 20 from 09:00 to 11:00."""
    minutes = np.arange(first, first + days * DAY)
    heights = np.where((minutes % DAY >= 540) & (minutes % DAY < 660), 20, 2)
    waves = np.random.default_rng(seed).random(len(minutes) // 6 + 1).repeat(6)[: len(minutes)]
    return Levels(first, 2 + (heights * waves).round().astype(np.int64))


def targeted(name="spare", namespace="default", target="95%", annotations=None, **spec):
    manifest = buffer(name, namespace, **{"replicas": 3} | spec)
    own = {"target": target} | (annotations or {})
    manifest["metadata"]["annotations"] = {
        PREFIX + key: text for key, text in own.items() if text is not None
    }
    return manifest
