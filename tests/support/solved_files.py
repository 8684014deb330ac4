"""Small tables whose solutions can be learned, as rows to write to a file."""

import csv
import random
from datetime import date, timedelta

PREMIUMS = {"north": 0, "south": 5_000, "lake": 60_000, "hill": 65_000}


def sales(count=200, extras=0):
    """The price follows the area, the district and any extras, but not the door number."""
    chance, rows = random.Random(1), []
    for _ in range(count):
        district, area = chance.choice(list(PREMIUMS)), chance.randint(40, 300)
        more = {f"extra_{number}": chance.randint(0, 50) for number in range(extras)}
        price = 50_000 + 1000 * (area + sum(more.values())) + PREMIUMS[district]
        rows.append(
            {"district": district, "area": area, "door": chance.randint(1, 99), **more}
            | {"price": price + chance.randint(-3000, 3000)}
        )
    return rows


def faults(count=300):
    """The repair follows the heat and the noise, and none of the other readings."""
    chance, rows = random.Random(2), []
    for _ in range(count):
        row = {name: chance.randint(0, 999) / 10 for name in ("heat", "noise", "a", "b", "c", "d")}
        rows.append(row | {"repair": "pump" if row["heat"] + row["noise"] > 100 else "belt"})
    return rows


def write(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def dated_sales(count=240):
    """Sales with a place and a date, in a market that rises by about half."""
    chance, rows = random.Random(3), []
    for number in range(count):
        north, east, area = chance.random(), chance.random(), chance.randint(40, 300)
        price = (60_000 + 1000 * area + 50_000 * north) * (1 + number / count / 2)
        rows.append(
            {
                "sold": date(2020, 1, 1) + timedelta(days=3 * number),
                "lat": round(47 + north / 10, 5),
                "lon": round(-122 - east / 10, 5),
                "area": area,
                "price": round(price * chance.uniform(0.95, 1.05)),
            }
        )
    return rows
