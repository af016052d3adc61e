"""The tuning-free loop, with every weight and average kept in full.

It leaves out what only damaged data calls on: sentinels, reseeding, and shocks to the target.
"""

import numpy as np

from reference.formulas import LOSSES, MIRRORS, Hyperbolic
from reference.scalers import DenseScaler, Seed, SparseScaler


class Auto:
    def __init__(self, columns, loss, mirror, fit_intercept=True, average=True):
        self.value, self.gradient = LOSSES[loss]
        self.map, self.binary = MIRRORS[mirror], loss in ("logistic", "hinge")
        self.fit_intercept, self.has_unit = fit_intercept, type(self.map) is Hyperbolic
        self.experts = np.repeat([1.0, average], 4)
        self.eta = np.array([1 / 128, 1 / 8, 4, 4] if self.has_unit else [1 / 32, 1 / 4, 2, 16])
        self.c = np.array([8, 8, 8, 1 / 16] if self.has_unit else [1.0] * 4)
        self.dense = [DenseScaler(fit_intercept) for _ in range(columns)]
        self.sparse = {}
        self.theta, self.sums = np.zeros((4, columns)), np.zeros((4, columns))
        self.G = np.zeros(columns)
        self.b, self.b_avg, self.R, self.V = np.zeros(4), np.zeros(4), np.zeros(8), np.zeros(8)
        self.beta = self.sigma = self.gamma = 1.0
        self.A = self.G0 = self.G_all = self.offset = self.vote = 0.0
        self.t = self.stepped = 0
        self.block_left, self.weights = 1, []
        self.target_seed, self.seeded = Seed(fit_intercept), self.binary

    def current(self):
        return self.beta * self.c[:, None] * np.array([self.map.weights(t) for t in self.theta])

    def averaged(self):
        return self.beta * self.sums / self.A if self.A else self.current()

    def row(self, x, sparse, y, weight):
        """Learn numbers `x` and a dictionary of sparse values; return the prediction before."""
        flags = [j for j, value in enumerate(x) if np.isnan(value) and self.dense[j].seed.values]
        sparse = {**{("missing", j): 1.0 for j in flags if not self.map.radius}, **sparse}
        z, far = self._features(x, sparse)
        w = np.vstack([self.current(), self.averaged()])
        each = np.concatenate([self.b, self.b_avg]) + w @ z
        shares = self.experts * (self.R / (self.V + 1e-12) + 1e-15)
        shares /= shares.sum()
        mix = shares @ each
        reported = p = mix + self.offset
        linear = p + shares @ w @ far
        if self.vote >= 0:
            reported = linear
        self.vote += weight * (self.value(y, p) - self.value(y, linear))

        self.weights.append(weight)
        if self.seeded:
            self._learn(z, y, self._importance(), each, mix, len(x) + len(sparse))
        else:
            self._seed_target(y)
        self._update_scalers(x, sparse)
        return reported

    def _importance(self):
        weights = np.array(self.weights)
        if len(weights) > 5:
            weights[:5] = min(weights[:5].mean(), np.sort(weights[:5])[-2])
        return weights[-1] / weights.mean()

    def _features(self, x, sparse):
        for name in [name for name in sparse if name not in self.sparse]:
            self.sparse[name] = SparseScaler(sparse[name])
            self.theta, self.sums = (np.pad(a, [(0, 0), (0, 1)]) for a in (self.theta, self.sums))
            self.G = np.append(self.G, 0.0)
        scaled, limits, scales = np.zeros((3, len(self.G)))
        for j, column in enumerate(self.dense):
            if column.scale is not None and not np.isnan(x[j]):
                scaled[j], scales[j] = (x[j] - column.centre) / column.scale, column.scale
                limits[j] = min(10, np.sqrt(column.seen + 1))
        for j, (name, feature) in enumerate(self.sparse.items(), len(x)):
            scaled[j], scales[j] = sparse.get(name, 0.0) / feature.scale, feature.scale
            limits[j] = 10
        z = np.clip(scaled, -limits, limits)
        far = np.where(limits == 10, np.clip(scaled, -100, 100) - z, 0.0)
        return (z * scales, far * scales) if self.map.radius else (z, far)

    def _seed_target(self, y):
        seed = self.target_seed
        self.seeded = seed.add(y)
        self.b[:] = self.b_avg[:] = seed.centre
        if self.seeded:
            self.sigma = self.B = seed.size
            self.N = self.M = 5.0
            sides = seed.centre + np.array([-seed.size, seed.size])
            self.gamma = abs(self.gradient(sides, seed.centre)).max()

    def _track_errors(self, p, y, phi):
        r = y - p
        limit = 3 * self.B * self.t**0.25
        e = min(abs(r), 5 * self.B)
        v = abs(self.gradient(p + np.sign(r) * e, p)) / self.gamma
        if e >= self.sigma:
            self.M += phi
            self.B += phi * max(1 / self.M, 0.01) * (e - self.B)
        self.N += phi
        f = phi * max(1 / self.N, 0.01)
        grow = np.sqrt(1 + f * (v**2 - 1))
        e = min(e, 5 * self.sigma * max(v, 1))
        self.sigma = max((self.sigma + f * (e * v - self.sigma)) / grow, 1e-6 * self.B)
        self.gamma *= grow
        return p + np.clip(r, -limit, limit)

    def _learn(self, z, y, omega, each, mix, values):
        p = mix + self.offset
        self.t += 1
        if not self.binary:
            y = self._track_errors(p, y, min(omega, 1))
        g = self.gradient(y, p) / self.gamma
        rho = omega * g * (mix - each) / self.sigma
        rho[abs(rho) < 1e-9] = 0
        self.R, self.V = np.maximum(self.R + rho, 0), self.V + rho**2

        h, start = omega * g**2, 1e-300 if self.map.radius else 1
        self.G0 += h
        if self.map.dual_norm == "each":
            self.G += h * z**2
            d = z / np.sqrt(start + self.G)
        else:
            self.G_all += h * np.linalg.norm(z, self.map.dual_norm) ** 2
            d = z / np.sqrt(start + self.G_all)
        if self.has_unit:
            self._follow_unit(values)
        if self.t == 1:
            self._add_iterate(1.0)

        kappa = self.map.radius or (1.0 if self.has_unit else self.sigma)
        d0 = np.maximum(1 / np.sqrt(1 + self.G0), 2 / (self.eta * (1 + self.G0)))
        d0 *= self.sigma * self.fit_intercept
        slopes = np.array([self.map.slopes(theta) for theta in self.theta])
        q = d0 + self.beta * self.c * kappa * (slopes @ (d * z))
        lane_gradients = self.gradient(y, each[:4])
        with np.errstate(divide="ignore", invalid="ignore"):
            cap = np.nan_to_num(self.value(y, each[:4]) / (abs(lane_gradients) * q))
            if self.map.is_linked:
                cap = np.minimum(cap, 1 / abs(d).max())
        tau = np.clip(-self.eta * omega * lane_gradients / self.gamma, -cap, cap)
        self.b += tau * d0
        self.theta = np.array([self.map.project(t) for t in self.theta + np.outer(tau * kappa, d)])
        limit = self.sigma / 2 * self.fit_intercept
        step = 0.1 * omega * g * self.sigma / np.sqrt(1 + self.G0)
        self.offset = np.clip(self.offset - step, -limit, limit)

        mass = self.t * (self.t + 1) * (self.t + 2)
        self._add_iterate(mass)
        self.b_avg += mass / self.A * (self.b - self.b_avg)

    def _add_iterate(self, mass):
        self.A += mass
        self.sums += mass * self.current() / self.beta

    def _follow_unit(self, values):
        features = max(sum(c.scale is not None for c in self.dense) + len(self.sparse), 1)
        want = self.sigma * 10 / features
        if self.t == 1:
            self.beta = want
        elif self.stepped >= features and max(self.beta / want, want / self.beta) >= 1.3:
            self._carry(slice(None), self.beta / want)
            self.beta, self.stepped = want, 0
        self.stepped += values

    def _carry(self, j, ratio):
        if not self.map.radius:
            self.theta[:, j] = self.map.carried(self.theta[:, j], ratio)
            self.sums[:, j] *= ratio

    def _update_scalers(self, x, sparse):
        for column, value in zip(self.dense, x, strict=True):
            if not np.isnan(value):
                column.add(value)
        self.block_left -= 1
        if self.block_left == 0:
            self.block_left = min(max(len(self.weights) // 8, 1), 256)
            for j, column in enumerate(self.dense):
                if column.block:
                    ratio, shift = column.refresh()
                    self._carry(j, ratio)
                    shift /= 1 if self.map.radius else column.scale
                    self.b += self.current()[:, j] * shift
                    self.b_avg += self.averaged()[:, j] * shift
        for j, (name, feature) in enumerate(self.sparse.items(), len(x)):
            if name in sparse:
                self._carry(j, feature.add(sparse[name]))
