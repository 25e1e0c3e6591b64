"""From bytes to segments of speech."""
