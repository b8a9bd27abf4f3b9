"""Trace the detector's explanation back through the encoder."""

import numpy as np

from ad_core import progress_to
from ad_table.columns.cells import Cells
from ad_table.encoding.relations import Relation
from ad_table.model import TableFit


def blame(fit: TableFit, cells: Cells) -> np.ndarray:
    """The part in each row's score of each number, then each rarity signal, then each indicator.

    It is minus infinity for what must never be a reason: a filled gap is our guess, not the
    user's value, and an ordinary category is no finding.
    """
    encoder, width = fit.encoder, cells.numbers.shape[1]
    matrix, side = encoder.encode(cells), encoder.side_signals(cells)
    with progress_to(None):  # one bar for all blocks, not one each
        parts = fit.detector.explain(matrix)
        own = (fit.detector.anomaly_score(matrix) - fit.centre) / fit.unit if side.size else 1
    judged = np.delete(np.arange(width), encoder.sizes)
    first_indicator = matrix.shape[1] - len(encoder.indicators)
    numbers, gaps = np.zeros_like(cells.numbers), np.isnan(cells.numbers)
    numbers[:, judged] = parts[:, : len(judged)]
    numbers, indicators = _net_parts(numbers, fit.relations), parts[:, first_indicator:]
    if side.size:
        # The detector's largest part stands to the side signals as its whole score does.
        largest = np.column_stack([numbers, indicators]).max(axis=1)
        side = side * (np.where(largest > 0, largest, 1) / np.maximum(own, 0.05))[:, None]
        numbers[:, encoder.sizes] = side[:, : len(encoder.sizes)]
    if context := encoder.context:
        for follower in context.followers:  # which stood in for its missing leader
            leader = context.leaders[follower]
            numbers[:, follower] += np.where(gaps[:, leader], numbers[:, leader], 0)
    blocks = [np.where(gaps, -np.inf, numbers)]
    if encoder.rarity:
        weights = encoder.rarity.weights(cells)
        rarity = side[:, -1:] if width else parts[:, :1]
        blocks.append(np.where(weights > 0, weights * rarity, -np.inf))
    blocks.append(np.where(matrix[:, first_indicator:] > 0, indicators, -np.inf))
    return np.column_stack(blocks)


def parts_by_column(fit: TableFit, cells: Cells) -> dict[str, np.ndarray]:
    schema, encoder = cells.schema, fit.encoder
    sources = schema.number_sources + (encoder.rarity.sources(schema) if encoder.rarity else [])
    sources += [schema.categories[column].name for column, _ in encoder.indicators]
    totals = {name: np.zeros(len(cells)) for name in sources}
    if len(cells):
        for name, parts in zip(sources, blame(fit, cells).T, strict=True):
            totals[name] += np.maximum(parts, 0)
    return totals


def _net_parts(parts: np.ndarray, relations: list[list[Relation]]) -> np.ndarray:
    """Set each negative part against the positive parts of the columns that move with it.

    In an exact explanation, two closely tied columns can have huge parts of opposite sign that
    add up to little. Left alone, the positive one would crowd out the row's real fault.
    """
    net = parts.copy()
    for column in np.flatnonzero((parts < 0).any(axis=0)):
        partners = [relation.partner for relation in relations[column]]
        credit = np.maximum(parts[:, partners], 0)
        total = credit.sum(axis=1, keepdims=True)
        shares = np.divide(credit, total, out=np.zeros_like(credit), where=total > 0)
        net[:, partners] += shares * np.minimum(parts[:, [column]], 0)
    return net
