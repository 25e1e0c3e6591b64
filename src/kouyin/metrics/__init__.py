"""Figures for trials of unseen speakers. Labels count equally, and speakers within a label."""
