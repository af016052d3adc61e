"""Made-up panels, each with the truth that its targets scatter around."""

import numpy as np
import pandas as pd

WEEK = np.array([1.0, 0.9, 0.9, 1.0, 1.2, 1.6, 0.5])


class Panel:
    """Shops by day, in time order. Their sizes run from 1 to `largest`, and they share one week."""

    def __init__(self, shops=20, days=200, largest=1e4, seed=0):
        self.random = np.random.default_rng(seed)
        self.day, self.shop = np.divmod(np.arange(shops * days), shops)
        dates = pd.Timestamp("2022-01-03") + pd.to_timedelta(self.day, "D")
        self.X = pd.DataFrame({"date": dates, "shop": [f"shop{at}" for at in self.shop]})
        self.size = np.geomspace(1, largest, shops)[self.shop]
        self.set_truth(self.size * WEEK[self.day % 7])
        self.is_later = self.day >= days - 14

    def set_truth(self, truth, noise=None):
        """Draw the targets, by default with 5% of noise."""
        noise = 0.05 * truth if noise is None else noise
        self.truth, self.y = truth, truth + noise * self.random.normal(size=len(truth))

    def teach(self, model):
        """Learn all but the last fortnight, and any rows without a target."""
        rows = ~self.is_later & np.isfinite(self.y)
        model.learn_many(self.X[rows], self.y[rows])
        return model

    def errors(self, model):
        """Give each shop's error on the last fortnight, over that of the truth."""
        later, forecasts = self.is_later, model.predict_many(self.X[self.is_later]).to_numpy()
        ours, least = (abs(guess - self.y[later]) for guess in (forecasts, self.truth[later]))
        return np.bincount(self.shop[later], ours) / np.bincount(self.shop[later], least)
