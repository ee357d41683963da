"""The banded layers against PyTorch Geometric's edge-list layers, on the same weights."""

import copy

import pytest
import torch
from torch import nn

from seaken.behavior.paper.band import BANDWIDTH, multiply_band, normalize_band
from seaken.behavior.paper.layers import GraphAttention, GraphConvolution, apply_dropout
from seaken.behavior.paper.model import NETWORKS
from seaken.behavior.paper.settings import Settings
from tests.markers import SUPPORTS_GEOMETRIC, requires_geometric

if SUPPORTS_GEOMETRIC:
    from torch_geometric.nn import GATConv, GCNConv

NODE_COUNT, WINDOW_COUNT = 50, 19


class EdgeListLayer(nn.Module):
    """The PyG equivalent of a banded layer, with the same weights and tensor shapes."""

    def __init__(self, banded):
        super().__init__()
        outputs, inputs = banded.weight.shape
        if isinstance(banded, GraphAttention):
            heads = len(banded.attention)
            self.layer = GATConv(inputs, outputs // heads, heads, add_self_loops=False)
            self.layer.att_src.data, self.layer.att_dst.data = (
                vectors[None].clone() for vectors in banded.attention.data.unbind(1)
            )
        else:
            self.layer = GCNConv(inputs, outputs)
        self.layer.lin.weight.data = banded.weight.data.clone()
        self.layer.bias.data = banded.bias.data.flatten().clone()
        index = torch.arange(NODE_COUNT)
        path = ((index[:, None] - index).abs() <= BANDWIDTH).nonzero().T
        self.edges = torch.cat([path + NODE_COUNT * n for n in range(WINDOW_COUNT)], dim=1)

    def forward(self, nodes):
        rows = self.layer(nodes.permute(2, 1, 0).flatten(0, 1), self.edges).relu_()
        return rows.unflatten(0, (-1, NODE_COUNT)).permute(2, 1, 0)


def to_pyg_network(network):
    reference = copy.deepcopy(network)
    for name, layer in network.named_modules():
        if isinstance(layer, GraphConvolution | GraphAttention):
            reference.set_submodule(name, EdgeListLayer(layer))
    return reference


@pytest.fixture
def nodes():
    torch.manual_seed(0)
    return torch.randn(6, NODE_COUNT, WINDOW_COUNT, requires_grad=True)


def perturb_parameters(module):
    """Add noise to every parameter, because zero-initialized ones would mask errors."""
    for parameter in module.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return module.eval()


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "build_layer", [lambda: GraphConvolution(6, 8), lambda: GraphAttention(6, 8, 2)]
)
@requires_geometric
def test_layer_output_and_gradient_match_pyg(build_layer, nodes):
    layer = perturb_parameters(build_layer())
    actual, expected = layer(nodes), EdgeListLayer(layer)(nodes)
    assert_close(actual, expected)
    gradient = torch.randn_like(actual)
    assert_close(*(torch.autograd.grad(out, nodes, gradient)[0] for out in (actual, expected)))


@requires_geometric
def test_weighted_band_matches_pyg_edge_weights(nodes):
    layer, weights = perturb_parameters(GraphConvolution(6, 8)), torch.rand(3, WINDOW_COUNT) + 0.1
    unweighted, reference = EdgeListLayer(layer), GCNConv(6, 8, add_self_loops=False)
    reference.load_state_dict(unweighted.layer.state_dict())
    source, target = unweighted.edges
    edge_weights = weights[(source - target).abs(), source // NODE_COUNT]
    expected = reference(nodes.permute(2, 1, 0).flatten(0, 1), unweighted.edges, edge_weights)
    actual = layer(nodes, normalize_band(weights, NODE_COUNT))
    assert_close(actual.permute(2, 1, 0).flatten(0, 1), expected.relu())


@pytest.mark.parametrize("name", ["gcn", "gat", "gcn-gat", "gat-lstm"])
@pytest.mark.parametrize("settings", [Settings(), Settings(hidden=24, heads=8), Settings(heads=1)])
@requires_geometric
def test_network_matches_pyg(name, settings, nodes):
    network = perturb_parameters(NETWORKS[name](6, settings))
    assert_close(network(nodes), to_pyg_network(network)(nodes))


def test_stack_dropout_is_random_and_preserves_mean(nodes):
    stack = NETWORKS["gcn"](6, Settings()).layers
    stack[1].weight.data.abs_()  # Makes the last ReLU the identity.
    first, second = (stack.train()(nodes).mean().item() for _ in range(2))
    assert first != second
    assert first == pytest.approx(stack.eval()(nodes).mean().item(), rel=0.02)


@requires_geometric
def test_attention_is_stable_for_large_scores(nodes):
    network = perturb_parameters(NETWORKS["gat"](6, Settings()))
    expected = to_pyg_network(network)(1e4 * nodes)
    torch.testing.assert_close(network(1e4 * nodes), expected, rtol=1e-3, atol=0.1)


@pytest.mark.parametrize("node_count", [1, 2, 4])
def test_band_product_passes_gradcheck(node_count):
    band = torch.randn(5, 1, node_count, 2, dtype=torch.double, requires_grad=True)
    values = torch.randn(3, node_count, 2, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(multiply_band, (band, values))


def test_dropout_matches_rate_and_preserves_mean():
    torch.manual_seed(0)
    dropped = apply_dropout(torch.ones(100_001), 0.6, training=True)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.6, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.02)


def test_amo_gcn_initially_equals_gcn_and_its_band_has_gradients(nodes):
    gcn, amo_gcn = (NETWORKS[name](6, Settings()).eval() for name in ("gcn", "amo-gcn"))
    amo_gcn.load_state_dict(gcn.state_dict(), strict=False)
    assert_close(amo_gcn(nodes), gcn(nodes))
    amo_gcn(nodes).square().sum().backward()
    assert amo_gcn.actor.policy[2].weight.grad.abs().sum() > 0
    searched = NETWORKS["amo-gcn"](6, Settings(one_step_weight=0.5, two_step_weight=0))
    assert searched.actor(nodes)[:, 0].tolist() == [1, 0.5, 0]
