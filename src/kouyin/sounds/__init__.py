"""Which sounds carry the accent: a reading is aligned with its text, and measured."""
