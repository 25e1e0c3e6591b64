"""The measuring behind pages and exports."""
