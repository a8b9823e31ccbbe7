import numpy as np
import pytest

from strainwise.errors import StrainwiseWarning
from strainwise.sensor.stages.network import Windows
from strainwise.sensor.training.batches import Streams, Subsequences
from strainwise.sensor.training.holdout import hold_out


def folds_of(runs, count=1):
    return hold_out(runs, [np.ones(len(run), bool) for run in runs], count)


@pytest.mark.parametrize(
    ("period", "repeats", "files"), [(8192, 2, 1), (1000, 40, 1), (5000, 1, 3), (700, 5, 1)]
)
def test_no_phase_of_a_repeated_excitation_is_both_learnt_and_judged(period, repeats, files):
    random = np.random.default_rng(0)
    excitation = np.tile(random.standard_normal((period, 2)), (repeats, 1))
    runs = [excitation + 0.05 * random.standard_normal(excitation.shape) for _ in range(files)]
    for fold in folds_of(runs):
        learnt, judged = (
            set(np.flatnonzero(np.concatenate(m)) % period) for m in (fold.train, fold.validate)
        )
        assert 0.03 < len(judged) / period < 0.35
        assert len(learnt & judged) == 0


def test_a_drive_replayed_at_other_levels_is_held_out_at_all_of_them():
    drive = np.random.default_rng(0).standard_normal((10_000, 1))
    (fold,) = folds_of([level * drive for level in (0.5, 0.75, 1)])
    assert fold.validate[0].any()
    assert not (np.any(fold.validate, axis=0) & np.any(fold.train, axis=0)).any()


def test_every_run_is_both_learnt_and_judged():
    runs = [level * np.random.default_rng(level).standard_normal((20_000, 1)) for level in (1, 2, 3, 4)]
    (fold,) = folds_of(runs)
    assert all(0.05 < mask.mean() < 0.2 for mask in fold.validate)


@pytest.mark.parametrize("samples", [300, 1000, 30_000])
def test_each_fold_holds_out_other_samples(samples):
    held = [
        fold.validate[0] for fold in folds_of([np.random.default_rng(0).standard_normal((samples, 1))], 6)
    ]
    assert np.sum(held, axis=0).max() == 1
    assert np.mean(held, axis=1) == pytest.approx([0.13] * 6, abs=0.06)


@pytest.mark.slow
def test_one_sine_cannot_be_validated_and_says_so():
    with pytest.warns(StrainwiseWarning, match="repeats so often"):
        (fold,) = folds_of([np.sin(np.arange(20_000) * 0.3)[:, None]])
    assert fold.validate[0].any()


LENGTHS = (300, 17, 950)


def drawn(batches):
    """The next batch as `[row, step, (run, sample, weight)]`, and the rows that start from rest."""
    runs = [np.column_stack([np.full(n, k + 1), np.arange(n), np.ones(n)]) for k, n in enumerate(LENGTHS)]
    table = np.concatenate([np.pad(run, ((0, batches.steps), (0, 0))) for run in runs]).astype(np.float32)
    fresh, rows = batches.advance(), len(batches.first)
    batch, weights = (np.empty((batches.steps, rows, *last), np.float32) for last in ([3], []))
    batches.take(table, np.ones(rows, np.float32), batch)
    batches.weigh(table[:, 2] > 0, weights)
    batch[:, :, 2] = weights
    return batch.transpose(1, 0, 2), fresh


def test_no_stream_carries_its_state_across_a_seam():
    streams, last, seen = Streams([np.ones(n, bool) for n in LENGTHS], 4, 32, 0), None, set()
    for _ in range(400):
        batch, fresh = drawn(streams)
        for stream, rows in enumerate(batch):
            if stream not in fresh:
                rows = np.vstack([last[stream], rows])
            real = rows[: np.count_nonzero(rows[:, 0])]
            assert len(set(real[:, 0])) == 1
            assert np.all(np.diff(real[:, 1]) == 1)
            seen |= {(run, row) for run, row, weight in rows if weight}
        last = batch[:, -1]
    assert len(seen) == sum(LENGTHS)


def test_an_epoch_of_subsequences_covers_each_run_without_crossing():
    batches, seen = Subsequences([np.ones(n, bool) for n in LENGTHS], 5, Windows(64, 32), 0), set()
    for _ in range(batches.per_epoch):
        for rows in drawn(batches)[0]:
            assert len(set(rows[:, 0]) - {0}) == 1
            seen |= {(run, row) for run, row, weight in rows if weight}
    assert len(seen) == sum(LENGTHS)
