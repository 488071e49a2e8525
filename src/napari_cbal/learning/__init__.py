"""Arrays to classifiers, queries, quotas and cost forecasts. No files."""
