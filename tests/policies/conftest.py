import pytest

from tests.policies.shop import Shop, by_amount


@pytest.fixture
async def shop(tmp_path, monkeypatch):
    yield (shop := Shop(tmp_path, monkeypatch))
    shop.gate.set()
    for replica in reversed(shop.replicas):
        await replica.stack.aclose()


@pytest.fixture
async def till(shop):
    """A replica at which a refund of over 100 needs a manager, and one of 1000 a director."""
    return await shop.open(approvers={"refund": by_amount})
