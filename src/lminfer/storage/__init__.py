"""Models apart from their rows: saved, loaded and combined."""
