"""What labelling will cost, and when to stop."""
