"""What the theory needs to know of a mirror map."""


class Geometry:
    """What the theory needs to know of a mirror map."""
