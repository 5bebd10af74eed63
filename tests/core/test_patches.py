"""What start-up notices of a library that has changed."""

import warnings

import pytest

from app.server.core.errors import StartupError
from app.server.core.patches import Called, Patch, Private, verify

METHOD = "json:JSONDecoder.raw_decode"  # (self, s, idx=0)


@pytest.mark.parametrize(
    "relied_on",
    [
        Private("json.decoder", "WHITESPACE _CONSTANTS"),
        Private("json:JSONDecoder", "scan_once", sample=lambda kind: kind()),
        Patch(METHOD, "self s idx"),
        Called(METHOD, "self s"),
        Called("json:loads", "s cls"),
    ],
)
def test_what_is_there_passes(relied_on):
    assert verify("pytest", [relied_on]) is None


@pytest.mark.parametrize(
    ("relied_on", "said"),
    [
        (Private("json.decoder", "WHITESPACE _gone"), "it has no json.decoder._gone"),
        (Private("json:JSONDecoder", "scan_once"), "it has no json:JSONDecoder.scan_once"),
        (Private("json.moved", "name"), "json.moved is gone"),
        (Patch("json:JSONDecoder.gone", "self"), "json:JSONDecoder.gone is gone"),
        (Patch(METHOD, "self text"), "takes (self, s, idx), not (self, text)"),
        (Patch(METHOD, "self idx s"), "takes (self, s, idx)"),
        (Called(METHOD, "self"), "takes (self, s, idx)"),
        (Called("json:loads", "s strict"), "not (s, strict)"),
    ],
)
def test_a_change_is_named_with_the_version(relied_on, said):
    with pytest.raises(StartupError, match=rf"pytest {pytest.__version__}") as caught:
        verify("pytest", [relied_on])
    assert said in str(caught.value)


def test_a_sample_of_an_experimental_class_warns_nobody(recwarn):
    def sample(kind):
        warnings.warn("This is experimental.", stacklevel=1)
        return kind()

    verify("pytest", [Private("collections:Counter", "total", sample)])

    assert not recwarn
