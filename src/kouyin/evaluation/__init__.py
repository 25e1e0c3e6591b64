"""Measuring accuracy on unseen speakers."""
