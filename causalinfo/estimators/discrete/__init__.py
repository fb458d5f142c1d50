"""The estimator that counts the states of symbols."""
