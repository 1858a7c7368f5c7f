import pytest

from tests.support import rows


@pytest.fixture
def viewer(client, db):
    client.force_login(rows.user())
    return client
