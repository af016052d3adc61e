"""The compiled loops. Only `layout` is imported unless they have to be compiled."""
