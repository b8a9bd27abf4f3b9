"""Write synthetic_payments.csv: 400 invented supplier payments, 12 of them made anomalous.

No row describes a real company or payment. `planted` says what was done to a row, `truth` marks
the same rows with yes or no, and `confirmed` marks three of them, to try `--known` with.

    python docs/example/make_synthetic_payments.py [OUT.csv]
"""

import csv
import datetime
import random
import sys
from pathlib import Path

ROWS = 400
SUPPLIERS = ["Alder Office", "Birch Freight", "Cedar Print", "Elm Catering", "Larch Tools"]
FAULTS = ["extra zero", "wrong tax", "padded invoice", "paid very late"] * 3


def payment(number, fault, rng):
    items = rng.randint(2, 40)
    price = rng.gauss(25, 1.5)
    tax_rate = rng.uniform(0.195, 0.205)
    days_to_pay = round(rng.gauss(30, 6))
    if fault == "extra zero":
        items, price = rng.randint(10, 30), price * 10
    elif fault == "wrong tax":  # each value is ordinary; the pair is not
        items, tax_rate = rng.randint(20, 30), 0.07
    elif fault == "padded invoice":  # likewise
        items, price = rng.randint(8, 12), price * 3
    elif fault == "paid very late":
        days_to_pay = rng.randint(120, 200)
    amount = items * price + rng.uniform(5, 40)
    return {
        "payment_id": 70001 + number,
        "date": datetime.date(2024, 1, 2) + datetime.timedelta(days=number * 180 // ROWS),
        "supplier": rng.choice(SUPPLIERS),
        "items": items,
        "amount": f"{amount:.2f}",
        "tax": f"{amount * tax_rate + rng.uniform(-1, 1):.2f}",
        "days_to_pay": "" if not fault and rng.random() < 0.02 else days_to_pay,
    }


def main(path):
    rng = random.Random(0)
    faults = dict(zip(rng.sample(range(ROWS), len(FAULTS)), FAULTS))
    confirmed = list(faults)[:3]
    rows = [
        {
            **payment(number, faults.get(number), rng),
            "confirmed": "yes" if number in confirmed else "",
            "truth": "yes" if number in faults else "no",
            "planted": faults.get(number, ""),
        }
        for number in range(ROWS)
    ]
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("synthetic_payments.csv"))
