# ruff: noqa: E402
import numpy as np
import pytest
import torch

from tests.markers import skip_module_without_geometric

skip_module_without_geometric()

from seaken.reception.models.paper import node_deduplication
from seaken.reception.models.paper.cones import build_cones
from seaken.reception.models.paper.message_passing import Graphs
from seaken.reception.models.paper.model import NETWORKS
from seaken.reception.models.paper.settings import Settings
from tests.reception.ducts import STATION

VARIANTS = [{}, {"jk": "mean"}, {"jk": "cat"}, {"readout": "mean", "mlp_layers": 4}]


def build_example(name, **settings):
    torch.manual_seed(0)
    network = NETWORKS[name](5, Settings(**{"width": 8, "layers": 3, "jk_stride": 1} | settings))
    with torch.no_grad():
        for weight in network.parameters():
            weight.normal_(0, 0.4)
    cones = build_cones(STATION, np.arange(STATION.grid.size), 40)
    x = torch.randn(STATION.grid.size, 5)
    graph = torch.arange(len(x)).repeat_interleave(torch.tensor(np.diff(cones.starts)))
    edges = torch.tensor(cones.to_edge_index())
    return network, cones, x, network.forward_reference(x[cones.cell], edges, graph)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("gcn", {}), ("gat", {}), *(("sage-jk", variant) for variant in VARIANTS)],
)
def test_outputs_and_gradients_match_pytorch_geometric(name, settings):
    network, cones, x, expected = build_example(name, **settings)
    actual = network(x[cones.cell], Graphs.from_cones(cones))
    assert expected.std() > 0.01
    assert torch.allclose(actual, expected, atol=1e-4)
    actual_gradients, expected_gradients = (
        torch.autograd.grad(y.mean(), network.parameters()) for y in (actual, expected)
    )
    assert all(
        torch.allclose(a, b, atol=1e-4)
        for a, b in zip(actual_gradients, expected_gradients, strict=True)
    )


@pytest.mark.parametrize("settings", VARIANTS)
def test_node_deduplication_is_exact(settings, monkeypatch):
    monkeypatch.setattr(node_deduplication, "NODES_PER_BATCH", 50)
    network, cones, x, expected = build_example("sage-jk", **settings)
    nodes = node_deduplication.DistinctNodes(cones, network)
    assert len(nodes.depths[0].parent) < len(nodes.depths[-1].parent) < len(cones.cell)
    with torch.no_grad():
        assert torch.allclose(nodes.compute_log_odds(x), expected, atol=1e-4)


def test_sampled_jumping_knowledge_approximates_the_exact_result():
    network, cones, x, expected = build_example("sage-jk", jk_stride=4)
    sampled = network(x[cones.cell], Graphs.from_cones(cones))
    assert 0 < (sampled - expected).abs().mean() < 0.3 * expected.std()
