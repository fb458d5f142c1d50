"""Contingency tables of symbols."""
