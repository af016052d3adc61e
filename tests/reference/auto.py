"""The tuning-free loop while the level rests, with every weight and average kept in full.

It leaves out what only ordered, long or damaged streams call on: the level, the time stage, rivals,
features that are always far off, and outliers that keep coming. `test_streams.py` tests those by
their effect.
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
        self.sparse, self.tails = {}, {}
        self.theta, self.sums = np.zeros((2, 4, columns))
        self.G = np.zeros(columns)
        self.tail_w, self.tail_sums = np.zeros((2, 4, 2 * columns))
        self.tail_G = np.zeros(2 * columns)
        self.b, self.b_avg = np.zeros((2, 4))
        self.R, self.V = np.zeros((2, 8))
        self.beta = self.sigma = self.gamma = 1.0
        self.A = self.G0 = self.G_all = self.offset = self.offset_pull = 0.0
        self.t = self.stepped = self.run = 0
        self.block_left, self.weights = 1, []
        self.target_seed, self.seeded = Seed(fit_intercept), self.binary

    def current(self):
        return self.beta * self.c[:, None] * np.array([self.map.weights(t) for t in self.theta])

    def averaged(self):
        born = [0.0] * len(self.dense) + [feature.born for feature in self.sparse.values()]
        spans = np.maximum(self.A - np.array(born), 1)
        return self.beta * self.sums / spans if self.A else self.current()

    def tail_weights(self):
        born = [self.tails[k].born if k in self.tails else 0.0 for k in range(len(self.tail_G))]
        return np.vstack([self.tail_w, self.tail_sums / np.maximum(self.A - np.array(born), 1)])

    def row(self, x, sparse, y, weight):
        """Learn numbers `x` and a dictionary of sparse values; return the prediction before."""
        flags = [j for j, value in enumerate(x) if np.isnan(value) and self.dense[j].seed.values]
        sparse = {**{("missing", j): 1.0 for j in flags if not self.map.radius}, **sparse}
        z, far, excesses = self._features(x, sparse)
        tail_z, tail_far = np.zeros((2, len(self.tail_G)))
        for k, excess in excesses.items():
            tail = self.tails.setdefault(k, SparseScaler(excess, self.A))
            tail_z[k], tail_far[k] = _limited(tail, excess)
        w, tail_w = np.vstack([self.current(), self.averaged()]), self.tail_weights()
        each = np.concatenate([self.b, self.b_avg]) + w @ z + tail_w @ tail_z
        shares = self.experts * (self.R / (self.V + 1e-12) + 1e-15)
        shares /= shares.sum()
        p = shares @ each + self.offset

        self.weights.append(weight)
        if self.seeded:
            self._learn(z, tail_z, y, each, shares, len(x) + len(sparse))
        else:
            self._seed_target(y)
        self._update_scalers(x, sparse, excesses)
        return p + shares @ (w @ far + tail_w @ tail_far)

    def _importance(self):
        weights = np.array(self.weights)
        if len(weights) > 5:
            weights[:5] = min(weights[:5].mean(), np.sort(weights[:5])[-2])
        return weights[-1] / weights.mean()

    def _features(self, x, sparse):
        """The values to learn from, what only predictions add, and the raw values of the tails."""
        for name in [name for name in sparse if name not in self.sparse]:
            self.sparse[name] = SparseScaler(sparse[name], 0.0 if self.map.radius else self.A)
            self.theta, self.sums = (np.pad(a, [(0, 0), (0, 1)]) for a in (self.theta, self.sums))
            self.G = np.append(self.G, 0.0)
        (z, far, scales), excesses = np.zeros((3, len(self.G))), {}
        for j, column in enumerate(self.dense):
            if column.scale is None or np.isnan(x[j]):
                continue
            v, root = (x[j] - column.centre) / column.scale, np.sqrt(column.seen + 1)
            z[j], scales[j] = _clip(v, min(7, root)), column.scale
            if abs(v) > 7:
                k = 2 * j + int(v > 0)
                excesses[k] = (v - _clip(v, 7)) * column.scale
                if k not in self.tails:
                    far[j] = _clip(v, 100 if root >= 10 else root) - z[j]
        for j, (name, feature) in enumerate(self.sparse.items(), len(x)):
            (z[j], far[j]), scales[j] = _limited(feature, sparse.get(name, 0.0)), feature.scale
        units = scales if self.map.radius else 1.0
        return z * units, far * units, excesses

    def _seed_target(self, y):
        seed = self.target_seed
        self.seeded = seed.add(y)
        self.b[:] = self.b_avg[:] = seed.centre
        if self.seeded:
            self.sigma = self.B = seed.size
            self.N = self.M = 5.0
            sides = seed.centre + np.array([-seed.size, seed.size])
            self.gamma = abs(self.gradient(sides, seed.centre)).max()

    def _track_errors(self, p, y, omega):
        """Return the target to learn from, and the row's importance."""
        r = y - p
        self.run = self.run + 1 if abs(r) > 5 * self.B else 0
        limit = 5 * self.B if self.run > 1 else 3 * self.B * self.t**0.25
        if self.run and abs(r) > limit:
            y = p + _clip(r, limit)
        omega *= min(3 / max(self.run, 1), 1) ** 2
        e, phi = min(abs(r), 5 * self.B), min(omega, 1)
        v = abs(self.gradient(p + np.sign(r) * e, p)) / self.gamma
        if e >= self.sigma:
            self.M += phi
            self.B += phi * max(1 / self.M, 0.01) * (e - self.B)
        self.N += phi
        f = phi * max(1 / self.N, min(16 / self.N, 0.01))
        grow = np.sqrt(1 + f * (v**2 - 1))
        e = min(e, 5 * self.sigma * max(v, 1))
        self.sigma = max((self.sigma + f * (e * v - self.sigma)) / grow, 1e-6 * self.B)
        self.gamma *= grow
        return y, omega

    def _learn(self, z, tail_z, target, each, shares, values):
        p, y, omega = shares @ each + self.offset, target, self._importance()
        self.t += 1
        if not self.binary:
            y, omega = self._track_errors(p, target, omega)
        g = self.gradient(y, p) / self.gamma
        rho = omega * g * (shares @ each - each) / self.sigma
        rho[abs(rho) < 1e-9] = 0
        self.R, self.V = np.maximum(self.R + rho, 0), self.V + rho**2
        self._step(z, tail_z, y, omega, omega * g**2, each[:4], values)

        root = np.sqrt(1 + self.G0)
        pull = self.offset_pull - omega * g * self.fit_intercept
        self.offset_pull = _clip(pull, (1 + 1 / 0.3) * root)
        pull = self.offset_pull / root
        self.offset = 0.3 * self.sigma * np.sign(pull) * max(abs(pull) - 1, 0)

        mass = min(omega, 1) * self.t * (self.t + 1) * (self.t + 2)
        self._add_iterate(mass)
        self.b_avg += mass / self.A * (self.b - self.b_avg)

    def _step(self, z, tail_z, y, omega, h, lanes, values):
        start = 1e-300 if self.map.radius else 1
        self.G0 += h
        if self.map.dual_norm == "each":
            self.G += h * z**2
            d = z / np.sqrt(start + self.G)
        else:
            self.G_all += h * np.linalg.norm(z, self.map.dual_norm) ** 2
            d = z / np.sqrt(start + self.G_all)
        self.tail_G += h * tail_z**2
        tail_d = self.sigma * tail_z / np.sqrt(1 + self.tail_G)
        if self.has_unit:
            self._follow_unit(values)
        if self.t == 1:
            self._add_iterate(1.0)

        unit = self.map.radius or (1.0 if self.has_unit else self.sigma)
        sparse = np.count_nonzero(z[len(self.dense) :])
        d0 = np.minimum(sparse / self.eta**2 if sparse else 1 / self.eta, 1) / np.sqrt(1 + self.G0)
        d0 = np.maximum(d0, 2 / (self.eta * (1 + self.G0))) * self.sigma * self.fit_intercept
        slopes = np.array([self.map.slopes(theta) for theta in self.theta])
        q = d0 + self.beta * self.c * unit * (slopes @ (d * z)) + tail_d @ tail_z
        lane_gradients = self.gradient(y, lanes)
        with np.errstate(divide="ignore", invalid="ignore"):
            cap = np.nan_to_num(self.value(y, lanes) / (abs(lane_gradients) * q))
            if self.map.is_linked:
                cap = np.minimum(cap, 1 / abs(d).max())
        tau = _clip(-self.eta * omega * lane_gradients / self.gamma, cap)
        self.b += tau * d0
        self.tail_w += np.outer(tau, tail_d)
        self.theta = np.array([self.map.project(t) for t in self.theta + np.outer(tau * unit, d)])

    def _add_iterate(self, mass):
        self.A += mass
        self.sums += mass * self.current() / self.beta
        self.tail_sums += mass * self.tail_w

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

    def _update_scalers(self, x, sparse, excesses):
        for k, excess in excesses.items():
            ratio = self.tails[k].add(excess)
            self.tail_w[:, k] *= ratio
            self.tail_sums[:, k] *= ratio
        for j, (name, feature) in enumerate(self.sparse.items(), len(x)):
            if name in sparse:
                self._carry(j, feature.add(sparse[name]))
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


def _clip(value, limit):
    return np.clip(value, -limit, limit)


def _limited(feature, raw):
    """A sparse value to learn from, and what a prediction adds until one has been clipped."""
    v = raw / feature.scale
    far = 0.0 if feature.was_clipped else _clip(v, 100) - _clip(v, 10)
    feature.was_clipped |= abs(v) > 10
    return _clip(v, 10), far
