import pytest
from django.test import Client

from capacity.access.accounts import issue_token
from tests.support import rows


@pytest.fixture
def api(db):
    return Client(headers={"Authorization": f"Bearer {issue_token(rows.user(), 'test')}"})
