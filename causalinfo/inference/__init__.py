"""Runs the tests that estimators declare, and corrects for their number."""
