"""What is being looked at, and its numbers."""
