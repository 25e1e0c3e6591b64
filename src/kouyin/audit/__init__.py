"""Looking for what, other than accent, could give a corpus's labels away."""

from kouyin.audit.findings import Finding, audit

__all__ = ["Finding", "audit"]
