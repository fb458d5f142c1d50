"""Algebra that estimators share."""
