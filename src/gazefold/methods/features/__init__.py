"""The `features` method: summary statistics and a logistic regression."""
