"""What the clock predicts of each channel, found once and taken out for every estimator."""
