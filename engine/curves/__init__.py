"""Learning-curve fits and forecasts."""
