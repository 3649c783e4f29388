"""Bringing the comment, the mention, the check and the status into step with the state."""
