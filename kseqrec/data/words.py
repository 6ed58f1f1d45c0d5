"""The words of items' texts, in any script, and their weights."""

import html
import re
import unicodedata
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from kseqrec.catalog import FIRST_ITEM_ID, Catalog, Indices
from kseqrec.data.sorting import stable_order
from kseqrec.ragged import rows_and_positions

# Scripts that put no spaces between words. Each pair of their letters stands for a word.
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+)")
_MAX_LETTERS = 2000


def word_matrix(catalog: Catalog) -> Any:
    """Return a sparse 0/1 matrix of each index's words. The columns follow no alphabet.

    >>> word_matrix(Catalog([1, 2], names={1: "Green TEA", 2: "tea, 绿茶叶"})).sum(1).tolist()
    [0.0, 0.0, 2.0, 3.0]
    """
    texts = [""] * FIRST_ITEM_ID + [_spaced(catalog.text_of(item)) for item in catalog.items]
    lists = pc.split_pattern_regex(pa.array(texts, pa.large_string()), r"[^\pL\pM\pN]+")
    words = pc.list_flatten(lists).dictionary_encode()
    keys = np.array([zlib.crc32(word.encode()) for word in words.dictionary.to_pylist()])
    rows, columns = pc.list_parent_indices(lists).to_numpy(), words.indices.to_numpy()
    is_word = keys[columns] > 0
    cells = rows[is_word], np.argsort(np.argsort(keys))[columns[is_word]]
    return sparse.csr_array((np.ones(is_word.sum()), cells), (len(texts), len(keys))).sign()


def bags_of(matrices: Sequence[Any], width: int, size: int) -> tuple[Indices, NDArray[np.float32]]:
    """Return each index's rarest shared terms and their TF-IDF weights: (indices, kinds, width).

    A kind's terms are numbered below `size`. The commonest have a number to themselves, as far as
    that is possible, and an item's weights have length 1.
    """
    term_ids = np.zeros((matrices[0].shape[0], len(matrices), width), np.int32)
    weights = np.zeros(term_ids.shape, np.float32)
    for kind, matrix in enumerate(matrix.tocoo() for matrix in matrices):
        counts = np.bincount(matrix.col, minlength=matrix.shape[1])
        is_shared = counts[matrix.col] > 1
        rows, terms = matrix.row[is_shared], matrix.col[is_shared]
        terms = terms[stable_order(rows, counts[terms])]
        rows, places = rows_and_positions(np.bincount(rows))
        cells, terms = (rows[places < width], kind, places[places < width]), terms[places < width]
        term_ids[cells] = np.argsort(np.argsort(-counts, kind="stable"))[terms] % size
        weights[cells] = np.log(len(term_ids) / counts[terms])
    return term_ids, weights / np.linalg.norm(weights, axis=2, keepdims=True).clip(min=1e-6)


def _spaced(text: str) -> str:
    plain = unicodedata.normalize("NFKC", html.unescape(text[:_MAX_LETTERS])).casefold()
    return _UNSPACED.sub(lambda run: f" {_pairs(run[0])} ", plain)


def _pairs(letters: str) -> str:
    return " ".join(letters[start : start + 2] for start in range(max(len(letters) - 1, 1)))
