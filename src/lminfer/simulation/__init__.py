"""Repeated data sets on the model's own design, and how often each guarantee holds in them."""
