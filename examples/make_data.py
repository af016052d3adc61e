"""Writes the made-up files that the guides use into the current folder."""

import json

import numpy as np
import polars as pl

random = np.random.default_rng(0)
HALF_MINUTE = np.timedelta64(30, "s")


def hires():
    """Hourly bike hires: rush hours on working days, fewer in rain, and busy and slack spells."""
    hours = np.arange(24 * 210)
    times = np.datetime64("2024-01-01T00:00:00") + hours * np.timedelta64(1, "h")
    hour, is_weekend = hours % 24, hours // 24 % 7 >= 5
    rush = np.exp(-((hour - 8) ** 2) / 2) + np.exp(-((hour - 17) ** 2) / 3)
    leisure = np.exp(-((hour - 14) ** 2) / 18)
    rain = (random.random(len(hours)) < 0.15) * random.exponential(2, len(hours))
    spell = np.exp(np.cumsum(random.normal(0, 0.006, len(hours))))
    rate = (10 + np.where(is_weekend, 160 * leisure, 300 * rush + 60 * leisure)) * spell
    columns = {"time": times.astype(str), "rain": rain.round(1)}
    table = pl.DataFrame({**columns, "hires": random.poisson(rate / (1 + rain / 3))})
    table.write_csv("hires.csv")


def clicks():
    """Adverts as they are shown, each followed an hour later by whether it was clicked."""
    events = []
    for number in range(6000):
        advert, price = random.integers(3), round(random.uniform(5, 50), 2)
        shown = {"id": f"e{number}", "advert": ["boots", "coats", "tents"][advert], "price": price}
        is_clicked = random.random() < 1 / (1 + np.exp(price / 15 - advert))
        events += [(number, shown), (number + 360.5, {"id": shown["id"], "click": int(is_clicked)})]
    lines = [json.dumps(event) + "\n" for _, event in sorted(events, key=lambda timed: timed[0])]
    for name, part in (("clicks-1.jsonl", lines[:8000]), ("clicks-2.jsonl", lines[8000:])):
        with open(name, "w") as file:
            file.writelines(part)


def tickets():
    """Support tickets, with the team that dealt with each."""
    topics = {
        "billing": "invoice refund charged card payment twice receipt price",
        "delivery": "parcel late courier address tracking lost arrived box",
        "account": "password login email locked reset profile code name",
    }
    common = "my the is was please help not it and a order still thanks again today"
    anything = " ".join([*topics.values(), *[common] * 6]).split()
    teams = random.choice(list(topics), 3000, p=[0.5, 0.35, 0.15])
    texts = [
        " ".join(random.permutation([*random.choice(anything, 9), *own]))
        for own in (random.choice(topics[team].split(), 2) for team in teams)
    ]
    pl.DataFrame({"text": texts, "team": teams}).write_csv("tickets.csv")


def policies():
    """Motor policies: most claim nothing, and young drivers and cities claim more often."""
    count = 40_000
    age, years = random.integers(18, 80, count), random.uniform(0.1, 1, count).round(2)
    area = random.choice(["city", "town", "village"], count)
    rate = 0.2 * np.exp(-0.02 * (age - 40) + 0.5 * (area == "city") - 0.3 * (area == "village"))
    cost = random.gamma(2 * random.poisson(rate * years), 600).round()
    pl.DataFrame({"age": age, "area": area, "years": years, "cost": cost}).write_csv("policies.csv")


def homes():
    """House prices. In three rows the area was typed with a zero too many."""
    area, town = random.integers(40, 180, 400), random.choice(["Ely", "Rye", "Wem"], 400)
    price = 2000 * area + 50_000 * (town == "Rye") + random.normal(30_000, 12_000, 400)
    sold = np.where(random.random(400) < 0.4 + 0.4 * (town == "Rye"), "yes", "no")
    area[[20, 150, 333]] *= 10
    columns = {"area": area, "town": town, "price": price.round(-2).astype(int), "sold": sold}
    pl.DataFrame(columns).write_csv("homes.csv")


def sales():
    """Daily sales of shops of very different sizes, sorted by shop. Some days were not recorded."""
    days = np.arange(np.datetime64("2023-01-02"), np.datetime64("2025-01-13"))
    age, is_past = np.arange(len(days)), days < np.datetime64("2024-12-30")
    week = np.array([0.8, 0.8, 0.9, 1.0, 1.3, 1.6, 0.6])[age % 7]
    year = 1 + 0.15 * np.cos(2 * np.pi * age / 365.25)
    towns = [
        "Ayr",
        "Bath",
        "Cork",
        "Derby",
        "Ely",
        "Fife",
        "Goole",
        "Hull",
        "Ince",
        "Jarrow",
        "Kent",
        "Leeds",
    ]
    past, plans = [], []
    for shop, size in zip(towns, np.geomspace(20, 4000, len(towns)), strict=True):
        offer = (random.random(len(days)) < 0.1).astype(int)
        spell = np.exp(np.cumsum(random.normal(0, 0.008, len(days))))
        noise = random.lognormal(0, 0.05, len(days))
        sold = random.poisson(size * week * year * spell * noise * (1 + 0.3 * offer))
        table = pl.DataFrame({"shop": shop, "date": days, "offer": offer, "sales": sold})
        past.append(table.filter(is_past & (random.random(len(days)) > 0.01)))
        plans.append(table.filter(~is_past).drop("sales"))
    pl.concat(past).write_csv("sales.csv")
    pl.concat(plans).write_csv("offers.csv")


def adverts():
    """Four days of adverts, of which only the clicks are reported; and an attack by a robot."""
    count, start = 11_520, np.datetime64("2025-03-03T00:00:00")
    times = start + np.arange(count) * np.timedelta64(30, "s")
    product, price = random.integers(3, size=count), random.uniform(5, 50, count).round(2)
    address = random.zipf(1.2, count) % 250
    margin = product - price / 15 - 1.5 + random.normal(size=250)[address]
    is_clicked = random.random(count) < 1 / (1 + np.exp(-margin))
    events, robot = [], []
    for number, time in enumerate(times):
        shown = {"id": f"a{number}", "time": str(time), "ip": f"192.0.2.{address[number]}"}
        shown |= {"product": ["boots", "coats", "tents"][product[number]], "price": price[number]}
        click = {"id": shown["id"], "time": str(time + int(random.exponential(600))), "click": 1}
        events += [shown, click] if is_clicked[number] else [shown]
        robot += [shown, click | {"time": shown["time"]}]
    events.sort(key=lambda event: event["time"])
    with open("adverts.jsonl", "w") as file:
        file.writelines(json.dumps(e) + "\n" for e in events if e["time"] < "2025-03-06")
    with open("robot.json", "w") as file:
        json.dump([e for e in robot if e["time"] >= "2025-03-06T00:05"], file)


def forecasts():
    """Daily demand, and four forecasts of it. The planner rests at weekends; one model is new."""
    days = np.arange(np.datetime64("2023-01-02"), np.datetime64("2025-01-06"))
    age = np.arange(len(days))
    expected = 900 + 200 * np.cos(2 * np.pi * age / 365.25) + random.normal(0, 60, len(days))
    sizes = {"vendor": 30, "planner": 25, "old_model": 70, "new_model": 18, "demand": 10}
    columns = {name: random.normal(expected, size).round() for name, size in sizes.items()}
    columns["planner"][age % 7 >= 5] = columns["new_model"][age < 300] = np.nan
    table = pl.DataFrame({"date": days, **columns}).fill_nan(None)
    table.head(-7).write_csv("forecasts.csv")
    table.tail(7).drop("demand").write_csv("next-week.csv")


def offers():
    """Two weeks of offers that were shown at random, and whether each visitor then bought."""
    for week in (1, 2):
        age, visits = random.integers(18, 80, 20_000), random.poisson(3, 20_000)
        device = random.choice(["phone", "desktop"], 20_000)
        appeal = {
            "none": 0.0 * age,
            "discount": 0.2 + (45 - age) / 20,
            "free shipping": np.where(device == "desktop", 1.0, -0.3),
            "gift": (age - 55) / 15,
        }
        chances = np.array([0.4, 0.2, 0.2, 0.2])
        shown = random.choice(4, 20_000, p=chances)
        margin = np.choose(shown, list(appeal.values())) + 0.15 * visits - 2.8
        log = {"offer": np.array(list(appeal))[shown], "chance": chances[shown]}
        log["bought"] = 1 * (random.random(20_000) < 1 / (1 + np.exp(-margin)))
        visitors = {"age": age, "device": device, "visits": visits}
        times = np.datetime64("2025-05-05") + (np.arange(20_000) + 20_000 * week) * HALF_MINUTE
        keys = {"id": [f"v{week}-{at}" for at in range(20_000)], "time": times.astype(str)}
        pl.DataFrame(keys | visitors | log).write_csv(f"offers-{week}.csv")


for write in (hires, clicks, tickets, policies, homes, sales, adverts, forecasts, offers):
    write()
