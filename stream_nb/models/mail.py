"""The mail model: plain and error-weighted counts in a table of fixed size."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xxhash

from stream_nb.compiled import Floats, kernel
from stream_nb.features.hashed import HashedBatch
from stream_nb.models.base import Targets
from stream_nb.models.classes import Classes
from stream_nb.models.exact_math import exp, ln

UNIT = 256


@kernel
def _scores(counts, totals, keys, scores):
    size = max(len(keys), 1)
    all_classes = totals.sum() + UNIT * len(totals)
    root = np.sqrt(500 / size)
    for column in range(len(totals)):
        share = (totals[column] + UNIT) / all_classes
        plain = errors = 0.0
        plain_product = error_product = 1.0
        for index in range(len(keys)):
            cell = counts[keys[index] & (len(counts) - 1), column]
            plain_product *= cell[0] / share + 0.2 * UNIT
            error_product *= cell[1] + 2.0 * UNIT
            if index % 16 == 15 or index == len(keys) - 1:
                plain += ln(plain_product)
                errors += ln(error_product)
                plain_product = error_product = 1.0
        scores[column] = 2 * plain / size + root * np.sqrt(root) / 11 * errors


@kernel
def _predict(counts, totals, keys, bounds):
    scores = np.empty((len(bounds) - 1, len(totals)))
    for row in range(len(scores)):
        _scores(counts, totals, keys[bounds[row] : bounds[row + 1]], scores[row])
    return scores


@kernel
def _add(counts, totals, keys, column, plain, error):
    totals[column] += plain
    for key in keys:
        counts[key & (len(counts) - 1), column, 0] += plain
        counts[key & (len(counts) - 1), column, 1] += error


class MailModel:
    def __init__(self, classes: Classes, bits: int) -> None:
        self.classes = classes
        self._counts = np.zeros((1 << bits, len(classes), 2), np.uint32)
        self._totals = np.zeros(len(classes), np.int64)

    def learn(self, batch: HashedBatch, targets: Targets) -> list[bytes]:
        receipts = []
        for row, column in enumerate(self.classes.columns(targets.labels)):
            bounds = batch.bounds[row : row + 2]
            scores = _predict(self._counts, self._totals, batch.keys, bounds)[0]
            error = 1 - 1 / sum(exp(score - scores[column]) for score in scores)
            weight = UNIT * (targets.weights[row] if targets.weights else 1)
            added = max(round(weight), 1), round(weight * error)
            _add(self._counts, self._totals, batch.keys[bounds[0] : bounds[1]], column, *added)
            receipts.append(struct.pack("<II", *added))
        return receipts

    def unlearn(self, batch: HashedBatch, targets: Targets, receipts: Sequence[bytes]) -> None:
        for row, column in enumerate(self.classes.columns(targets.labels)):
            plain, error = struct.unpack("<II", receipts[row])
            keys = batch.keys[batch.bounds[row] : batch.bounds[row + 1]]
            _add(self._counts, self._totals, keys, column, -plain, -error)

    def predict(self, batch: HashedBatch, tenants: Sequence[str] | None) -> Floats:
        return _predict(self._counts, self._totals, batch.keys, batch.bounds)

    def contributions(self, batch: HashedBatch, tenant: str, column: int) -> Floats:
        cells = self._counts[batch.keys & (len(self._counts) - 1)] / UNIT
        size = max(len(cells), 1)
        shares = (self._totals + UNIT) / (self._totals + UNIT).sum()
        terms = 2 / size * np.log(cells[..., 0] / shares + 0.2)
        terms += (500 / size) ** 0.75 / 11 * np.log(cells[..., 1] + 2)
        return terms[:, column] - np.delete(terms, column, 1).mean(1)

    def state(self) -> dict[str, Any]:
        return {"counts": self._counts.copy(), "totals": self._totals.copy()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._counts = state["counts"].reshape(self._counts.shape)
        self._totals = state["totals"].reshape(self._totals.shape)

    def digest(self) -> str:
        digest = xxhash.xxh3_128(self._counts.data)
        digest.update(self._totals.data)
        return digest.hexdigest()
