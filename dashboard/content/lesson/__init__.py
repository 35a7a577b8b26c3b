"""The lesson: what each step says, and what it shows."""
