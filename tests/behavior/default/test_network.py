import numpy as np
import torch

from seaken.behavior.default.graph import Graph
from seaken.behavior.default.model import build_scaled_graph
from seaken.behavior.default.motion import sample_motion
from seaken.behavior.default.network import compute_log_odds
from seaken.behavior.registry import load_model
from tests.behavior.sketches import make_port_call


def test_torch_and_numpy_agree():
    model = load_model().network
    graph = build_scaled_graph(sample_motion(make_port_call())[0], model.scaling)
    tensors = {name: torch.tensor(weight) for name, weight in model.weights.items()}
    in_torch = compute_log_odds(tensors, Graph(*map(torch.tensor, graph)), torch)
    np.testing.assert_allclose(
        torch.stack(in_torch), compute_log_odds(model.weights, graph), atol=1e-3
    )


def test_network_is_invariant_to_time_reversal():
    model = load_model().network
    motion = sample_motion(make_port_call())[0]
    motion = motion._replace(seconds=motion.seconds + 30)
    backwards = motion.take_rows(np.arange(len(motion.track))[::-1])
    backwards = backwards._replace(seconds=-backwards.seconds)
    forward, backward = (
        np.array(compute_log_odds(model.weights, build_scaled_graph(variant, model.scaling)))[
            :, : len(variant.track)
        ]
        for variant in (motion, backwards)
    )
    np.testing.assert_allclose(forward, backward[:, ::-1], atol=0.02)
