import numba
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from strainwise.nn import LSTM, layer


def pair(*sizes, **options):
    """Ours, and PyTorch's in double precision with the same weights."""
    torch.manual_seed(0)
    ours, theirs = LSTM(*sizes, **options), torch.nn.LSTM(*sizes, **options)
    theirs.load_state_dict(ours.state_dict())
    return ours, theirs.double()


def results(model, x, state):
    dtype = model.weight_hh_l0.dtype
    leaves = [t.detach().to(dtype).requires_grad_() for t in (x, *state)]
    y, (h, c) = model(leaves[0], tuple(leaves[1:]) or None)
    mixed = sum((t * torch.arange(t.numel()).view(t.shape).sin()).sum() for t in (y, h, c))
    return [y, h, c, *torch.autograd.grad(mixed, [*leaves, *model.parameters()])]


def assert_same(ours, theirs, x, state=()):
    for got, expected in zip(results(ours, x, state), results(theirs, x, state), strict=True):
        size = max(1.0, expected.abs().max().item())
        torch.testing.assert_close(got.double(), expected, rtol=0, atol=2e-5 * size)


@pytest.mark.slow
@given(
    inputs=st.integers(1, 40),
    cells=st.integers(1, 70),
    layers=st.integers(1, 3),
    batch=st.integers(1, 11),
    steps=st.integers(1, 30),
    bidirectional=st.booleans(),
    bias=st.booleans(),
    batch_first=st.booleans(),
    with_state=st.booleans(),
)
def test_outputs_and_gradients_match_pytorch(
    inputs, cells, layers, batch, steps, bidirectional, bias, batch_first, with_state
):
    ours, theirs = pair(
        inputs, cells, layers, bidirectional=bidirectional, bias=bias, batch_first=batch_first
    )
    x = torch.randn((batch, steps, inputs) if batch_first else (steps, batch, inputs))
    state = torch.randn(2, layers * (1 + bidirectional), batch, cells) if with_state else ()
    assert_same(ours, theirs, x, state)


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_a_batch_split_over_threads(monkeypatch, threads, bidirectional):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
    monkeypatch.setattr(layer, "_WORTH_A_THREAD", 1)
    assert_same(*pair(3, 20, 2, bidirectional=bidirectional), torch.randn(9, 141, 3))


@pytest.mark.parametrize("cells", [1, 5, 16, 21, 50])
def test_what_an_earlier_job_left_in_memory_has_no_effect(cells):
    ours, theirs = pair(3, cells, 2, bidirectional=True)
    x = torch.randn(9, 7, 3)
    results(ours, x, ())
    buffers = [buffer for spare in layer._Workspace._spares.values() for buffer in spare]
    assert buffers
    for buffer in buffers:
        buffer.fill(torch.nan)
    assert_same(ours, theirs, x)


def test_unbatched_and_saturating_input():
    assert_same(*pair(3, 8), 50 * torch.randn(20, 3), torch.randn(2, 1, 8))


def test_prediction_matches_training_and_carries_state():
    ours, _ = pair(2, 24, 2)
    x = torch.randn(31, 5, 2)
    with torch.no_grad():
        first, state = ours(x[:12])
        second, _ = ours(x[12:], state)
    assert torch.equal(torch.cat([first, second]), ours(x)[0])


def test_live_graphs_do_not_share_memory():
    ours, _ = pair(2, 16)
    x = torch.randn(10, 4, 2)
    loss = ours(x)[0].square().sum()
    expected = torch.autograd.grad(loss, ours.weight_hh_l0, retain_graph=True)[0]
    ours(-x)[0].sum().backward()
    assert torch.equal(torch.autograd.grad(loss, ours.weight_hh_l0)[0], expected)


def test_nan_spreads_forward_in_its_own_row_only():
    x = torch.randn(6, 2, 1)
    x[3, 0] = torch.nan
    missing = pair(1, 5)[0](x)[0].isnan().all(2)
    assert missing.tolist() == [[False, False]] * 3 + [[True, False]] * 3


def test_dropout_has_pytorchs_statistics_and_follows_the_seed():
    ours, theirs = pair(2, 16, 2, dropout=0.4)
    x = torch.randn(5, 1, 2).expand(5, 4000, 2)
    got, expected = ours(x)[0], theirs(x.double())[0].float()
    torch.testing.assert_close(got.mean(1), expected.mean(1), rtol=0, atol=2e-3)
    torch.testing.assert_close(got.std(1), expected.std(1), rtol=0.15, atol=0)
    torch.manual_seed(1)
    once = ours(x)[0]
    torch.manual_seed(1)
    assert torch.equal(ours(x)[0], once)
    assert_same(ours.eval(), theirs.eval(), x[:, :3])


def test_packed_sequences_keep_padding_out():
    ours, _ = pair(2, 6, bidirectional=True)
    x = torch.randn(200, 2, 2)
    together, _ = pad_packed_sequence(ours(pack_padded_sequence(x, [200, 20]))[0])
    torch.testing.assert_close(together[:20, 1], ours(x[:20, 1])[0])


def test_wrong_shapes_are_refused():
    ours, _ = pair(2, 6)
    with pytest.raises(RuntimeError, match="input_size"):
        ours(torch.randn(5, 3, 4))
    with pytest.raises(RuntimeError, match="hidden"):
        ours(torch.randn(5, 3, 2), (torch.zeros(1, 2, 6), torch.zeros(1, 2, 6)))
