"""The HTTP service, its live calls and its page. All but `settings` needs the `server` extra."""
