import pytest

from tests.harness.scripted import scripted_model
from tests.jobs.helpers import StallingModel


@pytest.fixture(scope="session")
def model():
    model = StallingModel()
    with scripted_model(model, "openai") as model.environment:
        model.environment |= {"AGENT_JOIN_TEXT": "false", "AGENT_LEASE_SECONDS": "2"}
        yield model
