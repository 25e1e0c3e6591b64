"""From bytes to stretches of speech."""
