"""From sets to scores: of one pair, of all pairs, or of a stream of batches."""
