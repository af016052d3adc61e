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
            scaled = (x - self.centre) / self.scale
            self.block.append(scaled if abs(scaled) <= 7 else 2 * np.sign(scaled))
        elif self.seed.add(x):
            self.centre, self.seen = self.seed.centre, len(self.seed.values)
            deviations = len(self.seed.deviations)
            self.floor = self.seed.size / 6 if self.seen - deviations >= 3 else 0.0
            self.scale = max(self.seed.size * np.sqrt(deviations / self.seen), self.floor)

    def refresh(self):
        """Return the ratio that carries the weight, and how far the centre moved."""
        block, self.block, old = np.array(self.block), [], self.scale
        mean = block.mean() if self.seed.centred else 0.0
        self.seen += len(block)
        share = len(block) / self.seen
        shift = old * share * mean
        self.centre += shift
        variance = (1 - share) * (1 + share * mean**2) + share * np.mean((block - mean) ** 2)
        self.scale = max(old * np.sqrt(variance), self.floor)
        return min(self.scale / old, 1 + share), shift


class SparseScaler:
    """Of a sparse feature or a tail, which was first learnt when the averages had mass `born`."""

    def __init__(self, first, born):
        self.scale, self.born, self.seen, self.block = abs(first), born, 0, []
        self.was_clipped = False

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
