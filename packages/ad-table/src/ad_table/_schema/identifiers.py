"""Tell numbers that name a row from numbers that measure something."""

import re

import numpy as np
import polars as pl

from ad_table._io.table import FRAME_INDEX

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|#")
_ID_ENDINGS = re.compile(
    r"(acc(oun)?t|client|cust(omer)?|invoice|item|order|product|row|transaction|txn?|user)?id"
    r"|#|guid|iban|idx|key|no|nr|number|phone|ref|ssn|uid|uuid"
)
# As numbers these measure nothing. As text they are ordinary categories, such as country codes.
_CODE_ENDINGS = ("code", "ean", "postcode", "sku", "zip", "zipcode")
# The ends of names such as "CARDNUM", which count only together with the values.
_CODE_HINTS = ("code", "nbr", "num", "zip")
_DATE_ENDINGS = ("date", "datetime", "timestamp")


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)] or [""]


def is_named_like_a_date(name: str) -> bool:
    words = _words(name)
    # "Year to date" is an amount.
    return words[-1] in _DATE_ENDINGS and words[-2:] != ["to", "date"]


def is_named_like_an_id(name: str, text: bool = False) -> bool:
    """
    >>> is_named_like_an_id("customerID"), is_named_like_an_id("zip"), is_named_like_an_id("paid")
    (True, True, False)
    """
    words = _words(name)
    if words[0] == "id" or _ID_ENDINGS.fullmatch(words[-1]):
        return True
    return not text and words[-1] in _CODE_ENDINGS


def why_not_a_measurement(
    name: str,
    sample: pl.Series | None,
    values: np.ndarray,
    in_series: bool,
    positions: np.ndarray | None,
) -> str | None:
    """Why a column is no quantity, or None. ``values`` has no gaps; ``sample`` is as given.

    ``positions`` are the values' rows in the input, if they are only some of them.
    In a series, a meter's reading rises steadily and never repeats, and is a quantity.
    """
    # The first cells settle most columns without a pass over all of them.
    if not _all_whole(values[:100]) or not _all_whole(values):
        return None
    steps = np.diff(values) / (1 if positions is None else np.diff(positions))
    # In a CSV file it is a first column without a name, and may begin again in each part.
    if FRAME_INDEX.fullmatch(name) or (name == "column 1" and 2 * (steps == 1).sum() > len(values)):
        return "a row counter"
    # A column called "error_code" that holds only 0 and 1 is a flag, and so a measurement.
    if is_named_like_an_id(name) and np.ptp(values) > 1:
        # "NO" is also a gas, and a series' "case number" a count. Those repeat.
        words = _words(name)
        doubtful = words[-1] in ("no", "number") and (in_series or len(words) == 1)
        if not doubtful or len(np.unique(values)) > 0.9 * len(values):
            return "named like an id or a code"
    if len(steps) >= 2 and steps[0] != 0 and (steps == steps[0]).all():
        return "a row counter" if steps[0] == 1 or not in_series else None
    if sample is not None and _has_leading_zeros(sample):
        return "codes with leading zeros"
    if in_series:
        return None
    distinct, counts = np.unique(values, return_counts=True)
    if _repeats_too_little(distinct, len(values)):
        return "ids: whole numbers that hardly ever repeat"
    return "codes, not quantities" if _are_codes(name, distinct, counts) else None


def _all_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _has_leading_zeros(sample: pl.Series) -> bool:
    # Months, hours and days are often padded to two digits, and are quantities all the same.
    padded = sample.str.contains(r"^\s*0[0-9]{2,}\s*$")
    return 20 * int(padded.sum()) > len(sample)


def _repeats_too_little(distinct: np.ndarray, rows: int) -> bool:
    """Measured whole numbers that lie close together must often coincide; ids never do.

    This finds counters that were shuffled, filtered or stepped by ten, whatever their name, and
    spares a sorted column of amounts.
    """
    if len(distinct) < max(10, 0.9 * rows):
        return False
    low, high = distinct[0], distinct[-1]
    if low >= 1e8 and len(f"{low:.0f}") == len(f"{high:.0f}"):
        return True  # nine digits or more, all of one length: accounts, cards, epoch times
    if high - low >= 2**53:
        return False
    steps = np.diff(distinct).astype(np.int64)
    # Scattered at random, a value meets another with odds of about 0.35 / the median step.
    expected_repeats = 0.35 * rows * np.gcd.reduce(steps) / np.median(steps)
    return bool(expected_repeats >= 7 and rows - len(distinct) <= expected_repeats / 10)


def _are_codes(name: str, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Card, merchant and zip numbers: long, of one length, not round, and each used again.

    So is a monthly salary. But codes are also handed out in blocks, or from all of their range,
    where quantities thin out smoothly on both sides.
    """
    if len(distinct) < 10 or distinct[0] < 0:
        return False
    is_hinted = name.lower().endswith(_CODE_HINTS)
    has_one_length = len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
    if distinct[len(distinct) // 2] >= 1e9 and (has_one_length or is_hinted):
        return bool(np.mean(distinct % 1_000 == 0) < 0.6)  # however seldom they recur
    if np.mean(counts > 1) < 0.3:
        return False
    if np.mean(distinct % 10 == 0) > 0.6 or np.mean(distinct % 100 == 99) > 0.3:
        return False
    low, middle, high = np.quantile(distinct, [0.1, 0.5, 0.9])
    if low >= 1_000 and len(distinct) >= 20 and is_hinted:
        return True
    digits = np.floor(np.log10(np.maximum(distinct, 1))) + 1
    length = np.floor(np.log10(max(middle, 1))) + 1
    # A long code may have lost a leading zero or two.
    if length < 5 or np.mean((digits <= length) & (digits >= length - 2 * (length > 8))) < 0.85:
        return False
    if length > 8:
        return True
    # A measured value is seen about as often as the next one up.
    seen, steps = np.minimum(counts, 5), np.diff(distinct).astype(np.int64)
    beside = (seen[1:] * seen[:-1])[steps == np.gcd.reduce(steps)].sum()
    if (seen * (seen - 1)).sum() < 1.5 * beside:
        return False
    inner = steps[len(steps) // 10 : -len(steps) // 10]
    in_blocks = len(inner) >= 20 and inner.mean() > 3 * np.median(inner)
    top = 10**length
    fills_range = digits.min() == length and low < 0.3 * top < middle and high > 0.8 * top
    return bool(in_blocks or fills_range or high - low < middle / 1_000)
