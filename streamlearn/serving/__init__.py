"""`serve`: a saved model behind an HTTP address. Starlette and uvicorn load only when it starts."""
