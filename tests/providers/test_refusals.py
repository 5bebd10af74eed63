"""The classifier, on wordings that the stand-in model does not use."""

import pytest

from app.server.providers.refusals import classify, fitting_share


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (400, "Input tokens exceed the configured limit of 272000 tokens", "overflow"),
        (400, "ValidationException: too many total text bytes", "overflow"),
        (500, "Context size has been exceeded.", "overflow"),
        (400, '{"error": {"type": "too_many_prompt_tokens", "code": 400}}', "overflow"),
        (413, "", "too large"),
        (400, "Too much media: 0 document pages + 101 images > 100", "media"),
        (429, "Limit 30000 tokens per min. Reduce the context length", "busy"),
        (None, '{"type": "overloaded_error"}', "busy"),
        (429, '{"code": "insufficient_quota"}', "quota"),
        (400, "Your credit balance is too low to access the Anthropic API.", "quota"),
        (None, '{"code": "rate_limit_exceeded", "message": "Request too large for"}', "overflow"),
        (400, '{"code": "string_above_max_length", "param": "input[3].output"}', "overflow"),
        (400, '{"code": "string_above_max_length", "param": "tools[3].description"}', "invalid"),
        (400, '{"error": {"code": "no", "failed_generation": "the context window"}}', "invalid"),
        (422, '{"detail": [{"msg": "No.", "input": {"message": "an image"}}]}', "invalid"),
        (
            400,
            '{"error": {"metadata": {"raw": "{\\"message\\": \\"Prompt too long\\"}"}}}',
            "overflow",
        ),
        (422, "prompt_cache_key: Extra inputs are not permitted", "cache"),
        (403, "Your request did not allow prompt caching. See the documentation.", "cache"),
        (400, "Expected `thinking`. Please consult our documentation", "thoughts"),
        (429, "Request too large for gpt-4o (TPM): Limit 30000, Requested 31538.", "overflow"),
        (400, "This model's maximum prompt length is 131072", "overflow"),
        (400, "Please reduce the length of the messages or completion.", "overflow"),
        (403, "The request signature we calculated does not match", "other"),
        (400, "Function tools with reasoning_effort are not supported", "invalid"),
        (400, "not supported for gpt-5.4 in /v1/chat/completions. Please use /v1/responses", "api"),
        (
            404,
            "This model is only supported in v1/responses and not in v1/chat/completions.",
            "api",
        ),
        (404, "Invalid URL (POST /v1/responses)", "other"),
    ],
)
def test_kinds(status, text, kind):
    assert classify(status, text) == kind


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("prompt is too long: 400 tokens > 100 maximum", 0.25),
        ("maximum context length is 100 tokens. However, your messages resulted in 200", 0.5),
        ("maximum context length is 100 tokens and your prompt contains at least 101", 1),
    ],
)
def test_counts_are_a_hint(text, share):
    assert fitting_share(text) == share
