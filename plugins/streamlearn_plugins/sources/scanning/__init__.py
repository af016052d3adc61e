"""What the compiled readers of text share."""
