import pytest
from django.core.cache import cache


@pytest.fixture(autouse=True)
def _forget_counts_and_providers():
    cache.clear()
