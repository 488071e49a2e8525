"""Use cases: Project, Learner and Audit."""
