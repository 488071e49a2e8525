"""Arrays to classifiers, queries, quotas and cost forecasts. No files.

scikit-learn takes a second to import, so the modules that opening a project loads import it late.
"""
