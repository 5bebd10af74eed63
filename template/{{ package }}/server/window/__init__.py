"""All that decides what the model sees. What is stored stays as it is."""
