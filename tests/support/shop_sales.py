"""A small made-up panel."""

import numpy as np
import pandas as pd


def shops(days=120, sizes=(10, 100, 1000), start="2024-01-01", frequency="D"):
    """Give the sales of shops with one weekly shape and wandering levels, in time order."""
    random = np.random.default_rng(0)
    times = pd.date_range(start, periods=days, freq=frequency)
    names = [f"shop {number}" for number in range(len(sizes))]
    rows = pd.MultiIndex.from_product([times, names], names=["day", "shop"]).to_frame(index=False)
    levels = np.exp(random.normal(0, 0.02, (days, len(sizes))).cumsum(axis=0)) * sizes
    week = 1 + 0.3 * np.sin(np.arange(days) * 2 * np.pi / 7)
    sales = levels * week[:, None] * random.lognormal(0, 0.03, levels.shape)
    return rows.assign(sales=sales.ravel().round(3))
