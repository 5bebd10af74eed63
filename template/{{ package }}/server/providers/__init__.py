"""What goes to the model's provider and what comes back, below every framework.

Frameworks lose what matters here: why a reply ended, whether a call's arguments were whole, what
a refusal said. So the server reads the HTTP of each model call, once for each provider's format.
"""
