"""The frozen model in the data's own units, which predicts with NumPy alone."""
