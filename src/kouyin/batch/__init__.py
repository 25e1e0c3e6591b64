"""Identifying many clips, on any workers, to the caller or to a file that can be resumed."""

from kouyin.batch.run import Summary, identify_all, identify_to_file

__all__ = ["Summary", "identify_all", "identify_to_file"]
