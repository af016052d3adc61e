"""Forecasts some steps ahead: of the future, and from origins in the past."""
