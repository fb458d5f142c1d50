"""The choice and the use of a GPU, on the pretend cards of conftest.py. The oracle is the same call on the CPU."""

import threading
from functools import partial

import numpy as np
import pytest
import torch

import causalinfo as ci
from causalinfo.estimators.neural import runtime
from causalinfo.execution.run import Run

PAIR = ci.simulate.PAIR.sample(300, rng=0)
TRIALS = ci.simulate.PAIR.sample(40, trials=12, rng=0)
THREE = {name: values[:500] for name, values in ci.simulate.example().items()}
NEURAL = {"estimator": "neural", "lags": 1}
VERBS = {
    "iggc": partial(ci.iggc, THREE, lags=ci.Lags(max=2), local=True, flow=True, fisher_matrix=True),
    "network": partial(ci.network, THREE, **NEURAL),
    "delay_scan": partial(ci.delay_scan, PAIR, 0, 1, delays=[1, 2], **NEURAL),
    "time_course": partial(ci.time_course, TRIALS, 0, 1, window=19, step=19, **NEURAL),
    "contrast": partial(
        ci.contrast, [TRIALS[:4], TRIALS[4:8], TRIALS[8:]], source=0, target=1, n_resamples=7, **NEURAL
    ),
}


def assert_same_as_on_the_cpu(call, device, **options):
    found, expected = call(device=device, n_jobs=3, **options), call(device="cpu", n_jobs=1, **options)
    np.testing.assert_allclose(found.value, expected.value, atol=1e-6)


@pytest.mark.parametrize("verb", VERBS)
def test_the_calling_thread_alone_uses_the_card_that_it_chose(verb, cards):
    torch.cuda.set_device(1)
    assert_same_as_on_the_cpu(VERBS[verb], "cuda")
    assert (cards.users, cards.used) == ({threading.current_thread()}, {1})


def test_a_pool_s_threads_take_cuda_to_mean_the_caller_s_card(cards):
    torch.cuda.set_device(1)
    run = Run(n_jobs=2, device="cuda")
    nested = run.map(lambda _: run.map(lambda _: run.torch_device(), range(2)), range(2))
    assert nested == [["cuda:1"] * 2] * 2


def test_only_the_tasks_that_need_the_card_leave_the_pool(cards):
    run = Run(n_jobs=2, device="auto")

    def task(work):
        return runtime.placed(run, work).device, threading.current_thread() is threading.main_thread()

    assert run.map(task, [10**9, 1, 10**9, 1]) == [("cuda:0", True), ("cpu", False)] * 2


def test_auto_leaves_a_small_job_on_the_cpu(cards):
    ci.iggc(PAIR, lags=1)
    ci.transfer_entropy(PAIR, 0, 1, lags=1, estimator="ksg", test=ci.Surrogates(n_resamples=19))
    assert not cards.used


@pytest.mark.parametrize("fault", [{}, {"broken": True}, {"capacity": 2**28}], ids=str)
def test_auto_takes_a_large_job_to_a_card_that_works_and_has_room(fault, cards, monkeypatch):
    vars(cards).update(fault)
    monkeypatch.setattr(runtime, "_WORK_WORTH_A_GPU", 1000)
    assert Run(device="auto").torch_device() == ("cpu" if fault else "cuda:0")
    assert_same_as_on_the_cpu(partial(ci.iggc, PAIR, lags=1), "auto")


@pytest.mark.parametrize(
    ("fault", "device", "message"),
    [
        ({"broken": True}, "cuda", "cannot compute on it"),
        ({}, "cuda:2", "cannot compute on it"),
        ({"capacity": 10_000}, "cuda", "GPU's memory ran out"),
    ],
)
def test_a_card_that_was_asked_for_and_fails_is_explained(fault, device, message, cards):
    vars(cards).update(fault)
    with pytest.raises(ValueError, match=message):
        ci.iggc(PAIR, lags=1, device=device)


def test_batches_shrink_to_the_free_memory(cards):
    cards.capacity = 6 * 10**6
    data = ci.simulate.random_var(12, 1, rng=0).sample(600, rng=0)
    model = ci.models.Grown(eager=False)  # with sigmoid units, even one target would not fit
    assert_same_as_on_the_cpu(partial(ci.iggc, data, lags=2, model=model), "cuda")


@pytest.mark.parametrize("name", sorted(set(ci.models.MODELS) - {"grown"}))
def test_the_published_models_train_on_a_card(name, cards):
    sizes = {} if name == "tcdf" else {"hidden": 4}
    sizes |= {"blocks": 1} if name == "jrngc" else {}
    model = ci.models.MODELS[name](steps=40, rate=0.2 if name in ("cmlp", "clstm") else 0.05, **sizes)
    assert ci.iggc(PAIR, lags=1, model=model, device="cuda:1").learned.any()
    assert cards.used == {1}


class Sequential(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.first, self.layer, self.last = torch.nn.Linear(2, 8), layer, torch.nn.Linear(8, 2)

    def forward(self, past):
        hidden = self.layer(self.first(past))
        return self.last((hidden[0] if isinstance(hidden, tuple) else hidden)[:, -1])


@pytest.mark.parametrize(
    "layer",
    [
        partial(torch.nn.LSTM, 8, 8),
        partial(torch.nn.GRU, 8, 8),
        partial(torch.nn.TransformerEncoderLayer, 8, 1, 8, dropout=0),
    ],
    ids=["lstm", "gru", "attention"],
)
def test_a_penalty_differentiates_the_user_s_module_twice(layer, cards):
    with runtime.seeded(0, torch.device("cpu")):
        module = Sequential(layer(batch_first=True))
    model = ci.models.Custom(module=module, penalty=1e-3, steps=30, rate=0.03)
    scores = ci.iggc(PAIR, lags=2, model=model, device="cuda")
    assert scores.value[0, 1] > 3 * scores.value[1, 0]
    assert torch.backends.cudnn.enabled


@pytest.fixture
def knn(cards, monkeypatch):
    """Triton cannot run on a pretend card, so the CPU stands in for each batch. Gives the batches' sizes."""
    pytest.importorskip("triton", minversion="3.4")
    from causalinfo.estimators.knn.neighbors import estimates, gpu

    sizes = []

    def batch(pool, index, fixed, given, rule, device):
        sizes.append(len(index))
        values = [
            estimates.local_information(pool[rows].T.copy(), fixed, given, rule, Run()) for rows in index
        ]
        return np.sum(values - estimates.digamma_table(index.shape[1])[rule.k - 1], axis=1)

    monkeypatch.setattr(gpu, "_batch", batch)
    yield gpu, sizes
    gpu._kernels_work.cache_clear()


def assert_surrogates_as_on_the_cpu():
    options = {"lags": 1, "estimator": "ksg", "test": ci.Surrogates(n_resamples=200)}
    found, expected = (ci.transfer_entropy(PAIR, 0, 1, device=each, **options) for each in ("cuda", "cpu"))
    np.testing.assert_allclose(found.null, expected.null, atol=1e-3)


@pytest.mark.parametrize(("capacity", "batches"), [(10**9, [200]), (4 * 10**6, [128, 72]), (10**6, [])])
def test_surrogates_go_in_batches_that_fit(capacity, batches, cards, knn):
    cards.capacity = capacity
    assert_surrogates_as_on_the_cpu()
    assert knn[1] == [1, *batches]  # the probe comes first


def no_compiler(*arguments):
    raise RuntimeError("Failed to find C compiler")


@pytest.mark.parametrize("batch", [no_compiler, lambda *_: np.zeros(1)], ids=["no compiler", "wrong value"])
def test_kernels_that_fail_their_probe_leave_the_surrogates_to_the_cpu(batch, knn, monkeypatch):
    monkeypatch.setattr(knn[0], "_batch", batch)
    with pytest.warns(RuntimeWarning, match="kernels do not work on cuda:0"):
        assert_surrogates_as_on_the_cpu()
