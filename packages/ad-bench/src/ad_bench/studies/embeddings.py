"""Does ``ad detect`` find off-topic sentences from their embeddings alone?"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cache, partial
from importlib import util
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.neighbors import NearestNeighbors

import ad_table

from .. import Charts, Job, Result, Results, Setup, Study, markdown_table
from ..protocols import auroc_and_ap, detector_from_spec

_MODEL = "Xenova/all-MiniLM-L6-v2"
_ROWS, _OFF_TOPIC, _DRAWS = 1_000, 20, 5
_POOL = 1_200
_PAIRS = (("docstrings", "titles"), ("titles", "docstrings"), ("docstrings", "scipy"))
_NAMES = {
    "docstrings": "Python's docstrings",
    "titles": "titles of medical papers",
    "scipy": "docstrings of scipy.stats",
}
_METHODS = ("`ad detect`", "cosine, 5th nearest", "cosine, 20th nearest", "`auto` on 384 columns")


def _first_lines(folder: Path, pattern: str) -> Iterator[str]:
    for path in sorted(folder.glob(pattern)):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                yield (ast.get_docstring(node) or "").partition("\n")[0]


def sentences(corpus: str, root: Path) -> list[str]:
    """A random few of the distinct sentences of 5 to 25 words."""
    if corpus == "titles":
        papers = pl.read_csv(root / "dirty/rayyan/clean.csv.gz", infer_schema=False)
        found = papers["article_title"].drop_nulls().to_list()
    elif corpus == "scipy":
        import scipy.stats

        found = list(_first_lines(Path(scipy.stats.__file__).parent, "_*.py"))
    else:
        found = list(_first_lines(Path(ast.__file__).parent, "*.py"))
    distinct = sorted({text for text in found if re.fullmatch(r"(\S+ ){4,24}\S+", text)})
    count = 10 * _OFF_TOPIC if corpus == "scipy" else _POOL
    return [distinct[at] for at in np.random.default_rng(0).permutation(len(distinct))[:count]]


@cache
def embeddings(corpus: str, root: Path) -> np.ndarray:
    """The mean over each sentence's tokens at length 1, as sentence-transformers has it."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json")).compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one short sentence does not repay more
    model = onnxruntime.InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx"), options)
    means = []
    for text in sentences(corpus, root):
        padded = tokenizer.encode(text)
        ids = np.array([padded.ids[: sum(padded.attention_mask)]], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": 1 + 0 * ids, "token_type_ids": 0 * ids}
        means.append(model.run(None, inputs)[0][0].mean(axis=0))
    return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))


def _measure(topic: str, other: str, root: Path) -> Result:
    usual, odd = embeddings(topic, root), embeddings(other, root)
    draws = []
    for seed in range(_DRAWS):
        random = np.random.default_rng(seed)
        rows = min(_ROWS, len(usual))
        off_topic = rows * _OFF_TOPIC // _ROWS
        X = np.vstack(
            [random.permutation(odd)[:off_topic], random.permutation(usual)[: rows - off_topic]]
        )
        y = np.arange(rows) < off_topic
        result = ad_table.detect(pl.DataFrame({"embedding": X}))
        near = NearestNeighbors(n_neighbors=20, metric="cosine").fit(X).kneighbors()[0]
        auto = detector_from_spec("auto").fit(X).train_scores_
        each = result.scores, near[:, 4], near[:, 19], auto
        aurocs = [auroc_and_ap(y, scores)["auroc"] for scores in each]
        draws.append([*aurocs, result.flags[~y].mean(), result.flags[y].mean()])
    return {"rows": rows, "means": np.mean(draws, axis=0)}


def jobs(setup: Setup) -> Iterator[Job]:
    for topic, other in _PAIRS:
        yield Job(f"{topic}/{other}", partial(_measure, topic, other, setup.data.root))


def render(results: Results, charts: Charts) -> str:
    rows = [
        [
            *(_NAMES[name] for name in key.split("/")),
            f"{found['rows']:,}",
            *(f"{auroc:.3f}" for auroc in found["means"][:-2]),
            *(f"{share:.1%}" for share in found["means"][-2:]),
        ]
        for key, found in results.items()
    ]
    header = ["topic", "off topic", "rows", *_METHODS, "on topic, flagged", "off topic, flagged"]
    return (
        f"AUROC on sentences embedded by all-MiniLM-L6-v2, of which 2% are off topic, as a mean of "
        f"{_DRAWS} draws. The table has one column, of vectors. The cosine neighbours are "
        "scikit-learn's, and the flags are those of `ad detect`.\n\n" + markdown_table(header, rows)
    )


def obstacle() -> str | None:
    has_all = all(map(util.find_spec, ("huggingface_hub", "onnxruntime", "tokenizers")))
    return None if has_all else "it needs a sentence model: install ad-bench[embeddings]"


STUDY = Study("Embeddings", jobs, render, obstacle)
