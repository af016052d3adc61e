"""The losses and the mirror maps, on whole vectors."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax, xlogy

# name: (value, derivative in p)
LOSSES = {
    "abs": (lambda y, p: abs(y - p), lambda y, p: np.sign(p - y)),
    "squared": (lambda y, p: (y - p) ** 2 / 2, lambda y, p: p - y),
    "huber:0.7": (
        lambda y, p: np.where(abs(y - p) <= 0.7, (y - p) ** 2 / 2, 0.7 * (abs(y - p) - 0.35)),
        lambda y, p: np.clip(p - y, -0.7, 0.7),
    ),
    "pinball:0.8": (
        lambda y, p: np.maximum(0.8 * (y - p), -0.2 * (y - p)),
        lambda y, p: np.where(y > p, -0.8, 0.2),
    ),
    "logistic": (lambda y, p: np.logaddexp(0, -y * p), lambda y, p: -y * expit(-y * p)),
    "hinge": (lambda y, p: np.maximum(0, 1 - y * p), lambda y, p: np.where(y * p < 1, -y, 0.0)),
}


class Euclidean:
    dual_norm = 2

    def __init__(self, radius=None):
        self.radius = radius
        self.is_linked = radius is not None

    def weights(self, theta):
        return theta.copy()

    def dual(self, w):
        return w

    def project(self, theta):
        size = np.linalg.norm(self.weights(theta), self.dual_norm / (self.dual_norm - 1))
        return theta * self.radius / size if self.radius and size > self.radius else theta

    def slopes(self, theta):
        return np.ones_like(theta)

    def carried(self, theta, ratio):
        return theta * ratio

    def divergence(self, u, theta):
        return np.sum((u - theta) ** 2) / 2

    def feasible(self, random, size):
        return self.weights(self.project(random.normal(size=size)))


class Adaptive(Euclidean):
    dual_norm = "each"

    def project(self, theta):
        return theta


class PNorm(Euclidean):
    def __init__(self, p, radius=None):
        self.p, self.dual_norm, self.radius, self.is_linked = p, p / (p - 1), radius, True

    def weights(self, theta):
        q = self.dual_norm
        size = np.linalg.norm(theta, q)
        if size == 0:
            return np.zeros_like(theta)
        return (self.p - 1) * size * np.sign(theta) * (abs(theta) / size) ** (q - 1)

    def dual(self, w):
        size = np.linalg.norm(w, self.p) or 1.0
        return np.sign(w) * size * (abs(w) / size) ** (self.p - 1) / (self.p - 1)

    def slopes(self, theta):
        return (self.dual_norm - 1) * self.weights(theta) / np.where(theta == 0, 1, theta)

    def carried(self, theta, ratio):
        return theta * ratio ** (self.p - 1)

    def divergence(self, u, theta):
        w = self.weights(theta)
        at_u, at_w = (np.linalg.norm(v, self.p) ** 2 / (2 * (self.p - 1)) for v in (u, w))
        return at_u - at_w - theta @ (u - w)


class Hyperbolic(Euclidean):
    dual_norm = np.inf

    def __init__(self):
        self.radius, self.is_linked = None, True

    def weights(self, theta):
        return np.sinh(theta)

    def project(self, theta):
        return theta

    def slopes(self, theta):
        return 1 + abs(np.sinh(theta))

    def carried(self, theta, ratio):
        return np.arcsinh(np.sinh(theta) * ratio)


class EntropyBall(Hyperbolic):
    def __init__(self, radius):
        self.radius, self.is_linked = radius, True

    def _halves(self, theta):
        return np.split(softmax(np.concatenate([theta, -theta]) / self.radius), 2)

    def weights(self, theta):
        return self.radius * np.subtract(*self._halves(theta))

    def dual(self, w):
        """Each feature's two halves have the same product, which their total of 1 fixes."""
        share = w / self.radius
        root = brentq(lambda r: np.hypot(share, r).sum() - 1, 0, 1, xtol=1e-300)
        return self.radius * np.arcsinh(share / root)

    def slopes(self, theta):
        return np.add(*self._halves(theta))

    def divergence(self, u, theta):
        slack = (1 - abs(u).sum() / self.radius) / (2 * len(u))
        lifted = np.maximum(np.concatenate([u, -u]), 0) / self.radius + slack
        return self.radius**2 * xlogy(lifted, lifted / np.concatenate(self._halves(theta))).sum()


class Simplex(EntropyBall):
    def __init__(self):
        super().__init__(1.0)

    def weights(self, theta):
        return softmax(theta)

    slopes = weights

    def dual(self, w):
        return np.log(w)

    def divergence(self, u, theta):
        return xlogy(u, u / softmax(theta)).sum()


MIRRORS = {
    "adaptive": Adaptive(),
    "euclidean": Euclidean(),
    "euclidean:radius=0.8": Euclidean(0.8),
    "entropy": Hyperbolic(),
    "entropy:radius=1.5": EntropyBall(1.5),
    "pnorm:p=1.5": PNorm(1.5),
    "pnorm:p=1.5,radius=0.9": PNorm(1.5, 0.9),
    "simplex": Simplex(),
}
