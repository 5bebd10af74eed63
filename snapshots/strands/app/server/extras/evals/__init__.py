"""The extra `evals`: conversations as tests."""
