"""Writes the tutorial's flats.csv and flats_test.csv: python make_flats.py FOLDER

The flats are made up. A rent follows from the other columns, with noise that grows with it.
"""

import csv
import random
import sys
from pathlib import Path

RENT_PER_M2 = {"centre": 21.0, "harbour": 17.5, "university": 15.0, "hills": 13.0, "suburbs": 10.5}
ENERGY_FACTOR = {"good": 1.08, "fair": 1.0, "poor": 0.9}

Row = dict[str, str | int]


def flat(draw: random.Random) -> Row:
    district = draw.choice(list(RENT_PER_M2))
    area = round(min(max(draw.lognormvariate(4.1, 0.38), 20), 170))
    floor = draw.randint(0, 8)
    built = draw.randint(1920, 2024)
    balcony = draw.random() < 0.45
    insulation = built + draw.gauss(0, 7)
    energy = "good" if insulation > 1995 else "fair" if insulation > 1955 else "poor"

    rent = 150 + area * RENT_PER_M2[district] * ENERGY_FACTOR[energy] * (1 + 0.01 * floor)
    rent = (rent + 60 * balcony) * draw.lognormvariate(0, 0.07)
    return {
        "district": district,
        "area_m2": area,
        "rooms": max(1, round(area / 26 + draw.gauss(0, 0.4))),
        "floor": floor,
        "built": built if draw.random() > 0.04 else "",
        "balcony": "yes" if balcony else "no",
        "energy": energy,
        "rent": round(rent),
    }


def write(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main(folder: Path) -> None:
    draw = random.Random(0)
    different: dict[tuple[str | int, ...], Row] = {}  # so that no test flat is a training flat
    while len(different) < 2500:
        row = flat(draw)
        different[tuple(value for name, value in row.items() if name != "rent")] = row
    rows = list(different.values())
    write(folder / "flats.csv", rows[:2000])
    write(folder / "flats_test.csv", rows[2000:])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
