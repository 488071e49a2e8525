"""Arrays and case ids to error estimates and simulated experiments."""
