"""Write synthetic_invoices.csv: 1,500 invented invoices, with the errors that an auditor looks for.

No row describes a real company or payment. `FAULTS` lists what is done to them.

    python docs/example/make_synthetic_invoices.py [OUT.csv]
"""

import csv
import datetime
import random
import sys
from pathlib import Path

ROWS = 1500
CITIES = {
    "Alder Office": "Leeds",
    "Birch Freight": "Bristol",
    "Cedar Print": "Leeds",
    "Elm Catering": "Glasgow",
    "Larch Tools": "Cardiff",
    "Rowan Software": "Bristol",
}
FAULTS = {
    "wrong total": 4,
    "misspelt supplier": 3,
    "entered twice": 2,
    "paid before issued": 2,
    "wrong city": 2,
    "placeholder": 2,
    "extra zeros": 1,
}


def invoice(number, fault, rng):
    supplier = rng.choice(list(CITIES))
    issued = datetime.date(2024, 1, 2) + datetime.timedelta(days=number * 360 // ROWS)
    paid = issued + datetime.timedelta(
        days=-9 if fault == "paid before issued" else rng.randint(5, 45)
    )
    net = round(rng.lognormvariate(6, 0.5) * (100 if fault == "extra zeros" else 1), 2)
    shipping = rng.choice([0, 4.95, 9.5, 12, 24.9])
    return {
        "invoice": f"INV-{10001 + number}",
        "supplier": supplier[:-3] + supplier[-2:] if fault == "misspelt supplier" else supplier,
        "city": CITIES[supplier] if fault != "wrong city" else "London",
        "issued": issued,
        "paid": paid,
        "items": -1 if fault == "placeholder" else rng.randint(1, 30),
        "net": f"{net:.2f}",
        "shipping": f"{shipping:.2f}",
        "total": f"{net + shipping + 90 * (fault == 'wrong total'):.2f}",
    }


def main(path):
    rng = random.Random(0)
    planted = [fault for fault, count in FAULTS.items() for _ in range(count)]
    faults = dict(zip(rng.sample(range(20, ROWS), len(planted)), planted))
    rows = [invoice(number, faults.get(number), rng) for number in range(ROWS)]
    for number, fault in faults.items():
        if fault == "entered twice":
            rows[number] = {**rows[number - 17], "invoice": rows[number]["invoice"]}
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("synthetic_invoices.csv"))
