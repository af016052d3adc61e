"""Both loops in plain NumPy. They share no code with the product."""
