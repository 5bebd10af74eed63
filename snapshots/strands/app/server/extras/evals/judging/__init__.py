"""`agent eval`: the cases on the real model, judged with pydantic-evals."""
