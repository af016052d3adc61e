"""`serve`: a saved model behind an HTTP address. Starlette and uvicorn load only when it starts."""

from streamlearn.serving.options import ServeOptions
from streamlearn.serving.running import serve_model

__all__ = ["ServeOptions", "serve_model"]
