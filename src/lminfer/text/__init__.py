"""Notes and errors as data, and their wording."""
