"""A small panel of shops."""

import numpy as np
import pandas as pd


def panel(shops=6, days=60, is_numbered=False):
    """Give daily sales, in time order."""
    random = np.random.default_rng(0)
    day, shop = np.divmod(np.arange(shops * days), shops)
    dates = pd.date_range("2024-01-01", periods=days).strftime("%Y-%m-%d")
    price = random.uniform(1, 2, len(day)).round(3)
    sales = 20.0 * (1 + shop * 5 % 7) - 4 * price + random.normal(size=len(day))
    names = 100 + shop if is_numbered else [f"shop {n}" for n in shop]
    return pd.DataFrame({"date": dates[day], "shop": names, "price": price, "y": sales.round(3)})


def saved(frame, name="a.csv"):
    frame.to_csv(name, index=False)
    return name
