"""Turn a user's rule into SQL that can read nothing but the row.

polars' SQL can open files and add up columns. So the rule is never handed on as it was written: it
is cut into tokens, each must be a column, a literal or a listed word, and those are joined again.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ad_table._errors import InputError
from ad_table._wording import quoted

_TOKEN = re.compile(
    r"""\s*(?:(?P<text>'(?:[^']|'')*')|(?P<quoted>"(?:[^"]|"")+")"""
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<word>[^\W\d]\w*)"
    r"|(?P<mark><=|>=|<>|!=|==|\|\||[-+*/%(),<>=~]))"
)
_FUNCTIONS = re.compile(
    "ABS|CAST|CEIL|COALESCE|CONCAT|DATE|DATE_PART|ENDS_WITH|EXP|FLOOR|GREATEST|IF|LEAST|LEFT"
    "|LENGTH|LN|LOG10|LOWER|MOD|NULLIF|POWER|REGEXP_LIKE|REPLACE|RIGHT|ROUND|SIGN|SQRT|STARTS_WITH"
    "|STRPOS|SUBSTR|TRIM|UPPER"
)
# These end the two sides of a comparison.
_JOINTS = {"AND", "CASE", "ELSE", "END", "NOT", "OR", "THEN", "WHEN", ","}
_KEYWORDS = {"AS", "BETWEEN", "FALSE", "ILIKE", "IN", "IS", "LIKE", "NULL", "TRUE"} | _JOINTS
_TYPES = frozenset(
    ["BIGINT", "DATE", "DOUBLE", "INTEGER", "INTERVAL", "TEXT", "TIMESTAMP", "VARCHAR"]
)
_COMPARISONS = frozenset(["=", "==", "<>", "!=", "<", "<=", ">", ">="])
_LONGEST = 2_000
_DEEPEST = 30


@dataclass(frozen=True)
class Rule:
    """The ``tokens`` are safe SQL, in which c0, c1 and so on stand for the ``columns``."""

    tokens: list[str]
    columns: list[str]

    @classmethod
    def parse(cls, text: str, find: Callable[[str], str]) -> "Rule":
        """``find`` gives the column that a name means, or raises.

        >>> Rule.parse('"net total" <= gross', str)
        Rule(tokens=['c0', '<=', 'c1'], columns=['net total', 'gross'])
        """
        if len(text) > _LONGEST:
            raise refusal(text, f"it is longer than {_LONGEST:,} characters")
        tokens: list[str] = []
        columns: dict[str, str] = {}
        at, depth, text = 0, 0, text.strip()
        while at < len(text):
            if not (match := _TOKEN.match(text, at)):
                raise refusal(text, f"{quoted(text[at:])} cannot be read")
            token, kind, at = match[0].strip(), match.lastgroup, match.end()
            word, following = token.upper(), text[at:].lstrip()[:1]
            is_type = word in _TYPES and (tokens[-1:] == ["AS"] or following == "'")
            is_function = following == "(" and _FUNCTIONS.fullmatch(word)
            if kind == "word" and (word in _KEYWORDS or is_type or is_function):
                token = word
            elif kind == "word" and (following == "(" or word == "SELECT"):
                raise refusal(text, f"{token} is not allowed; a rule can read only its own row")
            elif kind in ("word", "quoted"):
                name = find(token if kind == "word" else token[1:-1].replace('""', '"'))
                token = columns.setdefault(name, f"c{len(columns)}")
            depth += (token == "(") - (token == ")")
            if not 0 <= depth <= _DEEPEST:
                break
            tokens.append(token)
        if depth:
            raise refusal(text, "its brackets do not match, or are nested too deeply")
        if not columns:
            raise refusal(text, "it names no column")
        return cls(tokens, list(columns))

    def query(self, slack: Mapping[str, float]) -> str:
        """``slack`` has, for each number column, how far rounding may have moved its values."""
        rounding = {f"c{n}": slack.get(name) for n, name in enumerate(self.columns)}
        tokens, at = list(self.tokens), 0
        while at < len(tokens):
            start, stop = _side(tokens, at, -1) + 1, _side(tokens, at, 1)
            left, right = tokens[start:at], tokens[at + 1 : stop]
            is_sum = not {"+", "-", "*", "/"}.isdisjoint(left[1:] + right[1:])
            is_numeric = all(rounding.get(t, 0) is not None and t[0] != "'" for t in left + right)
            if tokens[at] in _COMPARISONS and left and right and is_sum and is_numeric:
                # As floats, 0.1 + 0.2 is not 0.3; and a tax of 6% is rounded to cents.
                alone = [rounding.get(side[0]) or 0 for side in (left, right) if len(side) == 1]
                room = f"{max([0, *alone]):.12f}"
                difference = f"ROUND(({' '.join(left)}) - ({' '.join(right)}), 7)"
                tests = dict.fromkeys(("=", "=="), f"ABS({difference}) <= {room}")
                tests |= dict.fromkeys(("<>", "!="), f"ABS({difference}) > {room}")
                tokens[start:stop] = [tests.get(tokens[at], f"{difference} {tokens[at]} 0")]
                at = start
            at += 1
        return f"SELECT ({' '.join(tokens)}) AS holds FROM self"


def refusal(rule: str, why: str) -> InputError:
    return InputError(f"--rule {quoted(rule, 80)}: {why}")


def _side(tokens: list[str], at: int, step: int) -> int:
    """The position just beyond the operand that lies before or after ``at``."""
    depth, at = 0, at + step
    opening, closing = (("(", "CASE"), (")", "END"))[::step]
    while 0 <= at < len(tokens):
        if tokens[at] in opening:
            depth += 1
        elif depth:
            depth -= tokens[at] in closing
        elif tokens[at] in closing or tokens[at] in _JOINTS:
            break
        at += step
    return at
