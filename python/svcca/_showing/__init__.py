"""From scores to what is shown: maps, the layout of figures, and the report."""
