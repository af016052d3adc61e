"""The work of `streamlearn plugins`: listing plugins, checking them, and starting new ones."""
