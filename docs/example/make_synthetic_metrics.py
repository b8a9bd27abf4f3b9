"""Write synthetic_metrics.csv: two invented servers for twelve days, with three faults.

python docs/example/make_synthetic_metrics.py [OUT.csv]
"""

import csv
import datetime
import math
import random
import sys
from pathlib import Path

DAYS, READINGS_A_DAY = 12, 48
SPIKE, SILENCE, SLOWDOWN = 366, range(390, 400), 420


def rows(rng):
    for step in range(DAYS * READINGS_A_DAY):
        time = datetime.datetime(2024, 3, 4) + datetime.timedelta(days=step / READINGS_A_DAY)
        load = -math.cos(2 * math.pi * step / READINGS_A_DAY)
        for host in ("web-1", "web-2"):
            cpu = rng.gauss(40 + 15 * load, 2) + 45 * (host == "web-1" and step == SPIKE)
            latency = rng.gauss(120, 4) + 60 * (host == "web-1" and step >= SLOWDOWN)
            if not (host == "web-2" and step in SILENCE):
                yield f"{time:%Y-%m-%d %H:%M}", host, f"{cpu:.1f}", f"{latency:.0f}"


def main(path):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["time", "host", "cpu", "latency"])
        writer.writerows(rows(random.Random(0)))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("synthetic_metrics.csv"))
