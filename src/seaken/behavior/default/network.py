"""The default network, for NumPy (inference) and torch (training). It is not from a paper.

Each layer passes messages in both directions along the links of one span. With h a node's state and
e a link's features, node j sends to node i

    m = sigmoid(g e) * relu(U h_j + V e)

and h_i += relu(A h_i + B sum(m)). The gate passes messages within a stationary episode and blocks
those from outside it. The links of a span form one diagonal of the adjacency matrix, so message
passing is a column shift and needs no edge list.

There are two output heads. Underway is predicted per report, from its node's state and its own
features, which resolves arrivals to the minute. Anchored against moored is predicted per node and
averaged along gated links, which keeps it stable within an episode.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np

from seaken.behavior.default.graph import (
    AVERAGED_LAYERS,
    LINK_UNITS,
    NODE_UNITS,
    REPORT_UNITS,
    SPANS,
    Graph,
)

HEAD_WIDTH = 16
_BLOCK_COLUMNS = 1024


class LogOdds(NamedTuple):
    """Arrays or tensors of shape (reports,)."""

    underway: Any
    """Underway against stationary."""
    anchored: Any
    """Anchored against moored."""


def get_weight_shapes(width: int) -> dict[str, tuple[int, int]]:
    """Return the shape of each matrix and bias, for node states of `width` channels."""
    biased = {
        "node": (width, len(NODE_UNITS)),
        "context": (HEAD_WIDTH + 1, width),
        "underway": (1, HEAD_WIDTH),
    }
    unbiased = {"report": (HEAD_WIDTH, len(REPORT_UNITS))}
    for layer in range(len(SPANS)):
        biased[f"link_{layer}"] = width + 2, len(LINK_UNITS)
        biased[f"own_{layer}"] = unbiased[f"send_{layer}"] = unbiased[f"receive_{layer}"] = (
            width,
            width,
        )
    return biased | unbiased | {f"{name}_bias": (rows, 1) for name, (rows, _) in biased.items()}


def compute_log_odds(weights: Mapping[str, Any], graph: Graph, xp: Any = np) -> LogOdds:
    """Run the network.

    A link's last two channels are the gates for messages and for averaging. The last `context`
    channel is a node's log odds of anchored against moored, before averaging.

    Args:
        weights: Arrays with the names and shapes of `get_weight_shapes`.
        graph: Standardized features; `Graph` gives the shapes.
        xp: The array library, numpy or torch.

    Returns:
        Log odds for each report, including the padding columns.
    """

    multiply, relu, sum_messages, take = (
        _NUMPY_OPERATIONS if xp is np else (xp.mm, xp.relu_, _sum_messages_torch, _take_columns)
    )

    def apply_affine(name: str, inputs: Any) -> Any:
        product = multiply(weights[name], inputs)
        product += weights[f"{name}_bias"]
        return product

    state, averaging_gates = relu(apply_affine("node", graph.node)), []
    for layer, span in enumerate(SPANS):
        link = apply_affine(f"link_{layer}", graph.link[layer])
        gate, averaging = graph.link_mask[layer] * (1 + xp.tanh(link[-2:])) / 2
        sent = multiply(weights[f"send_{layer}"], state)
        update = multiply(weights[f"receive_{layer}"], sum_messages(sent, link[:-2], gate, span))
        update += apply_affine(f"own_{layer}", state)
        state = state + relu(update)
        averaging_gates.append(averaging)

    context = apply_affine("context", state)
    anchored = context[-1]
    for layer in AVERAGED_LAYERS:
        span, later = SPANS[layer], averaging_gates[layer]
        neighbor_sum = later * xp.roll(anchored, -span, 0) + xp.roll(later * anchored, span, 0)
        anchored = (anchored + neighbor_sum) / (1 + later + xp.roll(later, span, 0))

    hidden = take(context[:-1], graph.node_index)
    hidden += multiply(weights["report"], graph.report)
    return LogOdds(apply_affine("underway", relu(hidden))[0], anchored[graph.node_index])


def _sum_messages_torch(sent: Any, link: Any, gate: Any, span: int) -> Any:
    """Sum each node's two incoming messages."""
    from_later = (sent.roll(-span, 1) + link).relu_() * gate
    from_earlier = ((sent + link).relu_() * gate).roll(span, 1)
    return from_later + from_earlier


def _take_columns(values: Any, columns: Any) -> Any:
    return values.gather(1, columns.expand(len(values), -1))


@numba.njit(cache=True, nogil=True)
def _sum_messages(sent: np.ndarray, link: np.ndarray, gate: np.ndarray, span: int) -> Any:
    """Compute `_sum_messages_torch` in two passes over memory, where NumPy would need nine."""
    total, zero = np.zeros(sent.shape, np.float32), np.float32(0)
    for row in range(len(sent)):
        earlier, later, own_link = sent[row], sent[row, span:], link[row]
        to_earlier, to_later = total[row], total[row, span:]
        for n in range(len(later)):
            to_earlier[n] = max(later[n] + own_link[n], zero) * gate[n]
        for n in range(len(later)):
            to_later[n] += max(earlier[n] + own_link[n], zero) * gate[n]
    return total


@numba.njit(cache=True, nogil=True)
def _apply_relu(values: np.ndarray) -> np.ndarray:
    flat = values.reshape(-1)
    for n in range(len(flat)):
        flat[n] = max(flat[n], np.float32(0))
    return values


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _multiply_matrices(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Compute `matrix @ columns` with the same summation order for every column.

    BLAS rounding depends on the column index, so predictions would depend on the other vessels.
    """
    (inputs, count), rows = columns.shape, len(matrix)
    product, unrolled = np.zeros((rows + rows % 2, count), np.float32), inputs - inputs % 4
    for start in range(0, count, _BLOCK_COLUMNS):
        block = slice(start, start + _BLOCK_COLUMNS)
        for row in range(0, rows, 2):  # two rows share each load of the inputs
            upper, lower = product[row, block], product[row + 1, block]
            v, w = matrix[row], matrix[min(row + 1, rows - 1)]
            for k in range(0, unrolled, 4):
                a, b = columns[k, block], columns[k + 1, block]
                c, d = columns[k + 2, block], columns[k + 3, block]
                va, vb, vc, vd = v[k], v[k + 1], v[k + 2], v[k + 3]
                wa, wb, wc, wd = w[k], w[k + 1], w[k + 2], w[k + 3]
                for n in range(len(upper)):
                    an, bn, cn, dn = a[n], b[n], c[n], d[n]
                    upper[n] = upper[n] + va * an + vb * bn + vc * cn + vd * dn
                    lower[n] = lower[n] + wa * an + wb * bn + wc * cn + wd * dn
            for k in range(unrolled, inputs):
                a, va, wa = columns[k, block], v[k], w[k]
                for n in range(len(upper)):
                    an = a[n]
                    upper[n] += va * an
                    lower[n] += wa * an
    return product[:rows]


_NUMPY_OPERATIONS = _multiply_matrices, _apply_relu, _sum_messages, partial(np.take, axis=1)
