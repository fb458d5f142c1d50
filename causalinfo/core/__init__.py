"""The lagged design, the measures, and the protocol between estimators and tests."""
