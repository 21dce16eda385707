"""What the five google/svcca modules share."""
