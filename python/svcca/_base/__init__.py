"""Arrays, files, text and threads. Nothing here knows what a set or a score is."""
