"""The feature scalers of the tuning-free loop, for columns whose scale never changes for good."""

import numpy as np


class Seed:
    def __init__(self, centred):
        self.values, self.centred = [], centred

    def add(self, value):
        """Say whether seeding has ended."""
        self.values.append(value)
        self.centre = np.median(self.values[:5]) if self.centred else 0.0
        self.deviations = sorted(abs(v - self.centre) for v in self.values if v != self.centre)
        return len(self.values) >= 5 and len(self.deviations) >= 3

    @property
    def size(self):
        return self.deviations[-2]


class DenseScaler:
    def __init__(self, centred):
        self.seed, self.scale, self.block = Seed(centred), None, []

    def add(self, x):
        if self.scale is not None:
            self.block.append(np.clip((x - self.centre) / self.scale, -10, 10))
        elif self.seed.add(x):
            count, deviations = len(self.seed.values), len(self.seed.deviations)
            self.centre, self.seen = self.seed.centre, min(count, 32)
            self.scale = self.seed.size * np.sqrt(deviations / self.seen)
            self.floor = self.seed.size / 9 if count - deviations >= 3 else 0.0

    def refresh(self):
        """Return the ratio by which to carry the weight, and how far the centre moved."""
        block, self.block, old = np.array(self.block), [], self.scale
        mean = block.mean() if self.seed.centred else 0.0
        before, after = (np.prod(n + np.arange(4.0)) for n in (self.seen, self.seen + len(block)))
        share = 1 - before / after
        self.seen += len(block)
        shift = old * share * mean
        self.centre += shift
        variance = (1 - share) * (1 + share * mean**2) + share * np.mean((block - mean) ** 2)
        self.scale = max(old * np.sqrt(variance), self.floor)
        return min(self.scale / old, 1 + 0.05 * len(block)), shift


class SparseScaler:
    def __init__(self, first):
        self.scale, self.seen, self.block = abs(first), 0, []

    def add(self, x):
        """Return the ratio by which to carry the weight."""
        self.block.append(abs(x))
        if len(self.block) < min(self.seen, 256):
            return 1.0
        block, self.block = np.array(self.block), []
        self.seen += len(block)
        if block.min() > 10 * self.scale:
            self.scale = block.min()
            return 1.0
        ratio = np.minimum(block / self.scale, 10).mean()
        if ratio >= 0.01:
            ratio = 1 + len(block) / self.seen * (ratio - 1)
        self.scale *= ratio
        return min(ratio, 2)
