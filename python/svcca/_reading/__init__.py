"""Reading what users bring: arrays, files of them, and tables of groups."""
