"""The choice of lags and parents."""
