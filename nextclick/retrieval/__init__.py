"""Ways to find the allowed items that are worth scoring for a session."""
