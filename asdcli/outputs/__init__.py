"""What is made from a run for people and for other tools."""
