"""Word, Excel and PowerPoint files, as text for the model."""
