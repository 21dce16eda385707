"""How far a score can be trusted, and what explains it."""
