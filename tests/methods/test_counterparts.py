"""AOI-Net's counterparts: their defining mechanisms against plain forms, and what they learn."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from builders import build_fixation_cohort
from hypothesis import given
from hypothesis import strategies as st
from network_builders import COUNTERPART_NAMES
from torch.nn.functional import pad

from gazefold.evaluation.cross_validation import build_training_set
from gazefold.methods._sequences.windows import WindowIndex
from gazefold.methods._torch.devices import use_seed
from gazefold.methods.counterparts.inputs import InputProfile
from gazefold.methods.counterparts.networks.crossformer import TwoStageAttention
from gazefold.methods.counterparts.networks.emmixformer import apply_local_attention
from gazefold.methods.counterparts.networks.informer import ProbSparseAttention
from gazefold.methods.counterparts.networks.layers import HEAD_COUNT, Attention
from gazefold.methods.counterparts.networks.timesnet import Inception, build_fold_matrices
from gazefold.methods.counterparts.networks.xpatch import build_ema_matrix
from gazefold.methods.registry import create_method
from gazefold.stats.metrics import compute_roc_auc


@pytest.fixture(autouse=True)
def _seed_torch():
    with use_seed(0):
        yield


@pytest.fixture(scope="module", params=[True, False], ids=["order effect", "no effect"])
def order_study(request):
    """With the effect, cases have the same fixations as without it, but in order from left to right."""
    cohort = build_fixation_cohort(40, 40, trials=6)
    fixations = cohort.recordings.fixations
    if request.param:
        is_case = pl.col("participant").is_in(cohort.participants.filter(label=1)["participant"].to_list())
        sorted_x = pl.col("x_px").sort().over("participant", "trial")
        fixations = fixations.with_columns(x_px=pl.when(is_case).then(sorted_x).otherwise("x_px"))
    method, recordings = create_method("informer"), replace(cohort.recordings, fixations=fixations)
    prepared = {key: method.prepare(data) for key, data in recordings.split_by_participant().items()}
    dataset = build_training_set(method, prepared, cohort, cohort.participant_ids)
    return request.param, *map(dataset.select_participants, np.split(np.arange(80), [30]))


@pytest.mark.parametrize("name", COUNTERPART_NAMES)
def test_counterpart_separates_groups_only_with_an_order_effect(name, order_study):
    has_effect, training, test = order_study
    method = create_method(name, {name: {"epochs": 5, "width": 16, "learning_rate": 0.005}}, "cpu")
    state = method.fit(training, seed=0)
    rows = method.predict(state, test.prepared)
    pooled = rows.group_by("participant", maintain_order=True).agg(pl.mean("probability"))
    auc = compute_roc_auc(test.labels, pooled["probability"].to_numpy())
    # Under the null hypothesis, the standard deviation of the AUC of 50 participants is 0.083.
    assert auc > 0.9 if has_effect else abs(auc - 0.5) < 0.25
    last_id = pooled["participant"][-1]
    assert method.predict(state, {last_id: test.prepared[last_id]}).equals(rows.filter(participant=last_id))


@pytest.mark.parametrize("name", COUNTERPART_NAMES)
def test_network_output_is_independent_of_the_batch(name):
    windows = torch.randn(5, 12, 3)
    network = create_method(name)._import_network()(InputProfile.from_windows(windows.numpy())).eval()
    torch.testing.assert_close(torch.cat([network(window[None]) for window in windows]), network(windows))


@given(st.lists(st.integers(1, 70), min_size=1, max_size=6), st.integers(1, 20))
def test_windows_cover_every_fixation_within_its_sequence(lengths, window_length):
    index = WindowIndex.from_lengths(np.array(lengths), window_length)
    assert set(index.rows[index.is_valid]) == set(range(sum(lengths)))
    sequence_of_row = np.repeat(np.arange(len(lengths)), lengths)
    assert (sequence_of_row[index.rows] == index.sequence_indices[:, None])[index.is_valid].all()


def test_attention_equals_pytorch_multihead_attention():
    attention, peer = Attention(8), torch.nn.MultiheadAttention(8, HEAD_COUNT, batch_first=True)
    peer.in_proj_weight.data = torch.cat([attention.query.weight, attention.key_value.weight])
    peer.in_proj_bias.data = torch.cat([attention.query.bias, attention.key_value.bias])
    peer.out_proj = attention.output
    x, memory = torch.randn(2, 3, 8), torch.randn(2, 5, 8)
    torch.testing.assert_close(attention(x, memory), peer(x, memory, memory)[0])


def test_prob_sparse_attention_gives_the_mean_value_to_uniform_queries():
    attention, values = ProbSparseAttention(20), torch.randn(20, 4)
    scores = torch.rand(20, 20) * 0.1
    peaked_queries = torch.randperm(20)[: attention.active_count]
    scores[peaked_queries] *= 1000
    expected = values.mean(dim=0).repeat(20, 1)
    expected[peaked_queries] = scores[peaked_queries].softmax(dim=1) @ values
    assert attention.active_count == 9
    torch.testing.assert_close(attention(scores, values), expected)


def test_two_stage_attention_connects_other_channels_at_other_times():
    z = torch.randn(1, 3, 4, 8, requires_grad=True)
    TwoStageAttention(4, 8)(z)[0, 0, 0, 0].backward()
    assert z.grad.abs().amax(dim=-1).min() > 0


@pytest.mark.parametrize("frequency", [1, 3, 6, 10])
def test_period_folding_equals_2d_convolutions_of_the_reshaped_sequence(frequency):
    inception, x, period = Inception(4), torch.randn(2, 20, 4), 20 // frequency
    folded = pad(x.mT, (0, -20 % period)).unflatten(2, (-1, period))
    outputs = [branch(pad(folded, [branch.kernel_size[0] // 2] * 4)) for branch in inception.branches]
    expected = torch.stack(outputs).mean(dim=0).flatten(2)[..., :20].mT
    torch.testing.assert_close(inception(x, build_fold_matrices(20)[frequency - 1]), expected)


def test_profile_finds_the_dominant_frequency():
    wave = np.sin(2 * np.pi * 5 * np.arange(20) / 20)[None, :, None]
    assert (
        InputProfile.from_windows(wave + np.random.default_rng(0).normal(size=(9, 20, 3))).frequencies[0] == 5
    )


def test_ema_matrix_equals_polars_moving_average():
    x = torch.randn(64)
    expected = pl.Series(x.numpy()).ewm_mean(alpha=0.3, adjust=False)
    np.testing.assert_allclose(build_ema_matrix(64) @ x, expected, atol=1e-5)


def test_local_attention_reads_the_last_four_steps():
    weights = apply_local_attention(torch.zeros(6, 6), torch.eye(6))
    assert weights[5].tolist() == [0, 0, 0.25, 0.25, 0.25, 0.25]
