import pytest

from tests.harness import render


@pytest.mark.parametrize("store", ["memory", "agentcore"])
def test_the_extra_is_refused_on_a_store_that_processes_do_not_share(store):
    with pytest.raises(ValueError, match="needs a store that processes share"):
        render("strands", store, extras=("jobs",))
