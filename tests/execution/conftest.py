"""Two pretend GPUs. The CPU does the arithmetic, while a ledger says on which card each storage would be.

They refuse what CUDA refuses: operands on two devices, NumPy's view of a card's memory, more bytes than a card
holds, and a second derivative of cuDNN's RNNs. What happens inside a backward pass is not seen.
"""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from causalinfo.execution import devices, run, threads

RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
ACROSS_DEVICES = ("copy_", "expand_as", "__set__", "_has_compatible_shallow_copy_type")


def tensors_in(*trees):
    return [each for each in tree_leaves(trees) if torch.is_tensor(each)]


def refuse_a_second_derivative(gradient):
    if torch.is_grad_enabled():
        raise NotImplementedError("the derivative for '_cudnn_rnn_backward' is not implemented")


class Cards(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.capacity, self.held, self.broken = 2**33, 0, False
        self.users, self.used = set(), set()  # the threads that have computed on a card, and those cards
        self._ledger, self._thread = weakref.WeakKeyDictionary(), threading.local()

    def set_device(self, index):
        self._thread.card = index

    def current_device(self):
        return getattr(self._thread, "card", 0)

    def mem_get_info(self, device):
        return self.capacity - self.held, self.capacity

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__" and function.__self__ is torch.Tensor.device:
            card = self._card_of(args[0])
            return torch.device("cpu") if card is None else torch.device("cuda", card)
        if name == "_parse_to" or name in ACROSS_DEVICES:
            return function(*args, **kwargs)
        if name in ("to", "cpu"):
            device, dtype = torch._C._nn._parse_to(*args[1:], **kwargs)[:2] if name == "to" else ("cpu", None)
            card = self._card_of(args[0]) if device is None else self._card_named(device)
            return self._entered(
                args[0].to(dtype or args[0].dtype, copy=card != self._card_of(args[0])), card
            )
        if (device := kwargs.pop("device", None)) is not None:
            return self._entered(function(*args, **kwargs).clone(), self._card_named(device))
        card = self._common_card(name, args, kwargs)
        if card is not None and name in ("numpy", "__array__"):
            raise TypeError("NumPy cannot read a GPU's memory")
        result = function(*args, **kwargs)
        if (
            card is not None
            and name in RECURRENT
            and torch.backends.cudnn.enabled
            and result[0].requires_grad
        ):
            result[0].register_hook(refuse_a_second_derivative)
        return self._entered(result, card)

    def _card_of(self, tensor):
        return self._ledger.get(tensor.untyped_storage())

    def _card_named(self, device):
        device = torch.device(device)
        if device.type == "cpu":
            return None
        if self.broken or (device.index or 0) > 1:
            raise RuntimeError("CUDA error: no kernel image, or no such device")
        return self.current_device() if device.index is None else device.index

    def _common_card(self, name, args, kwargs):
        """Scalars and indices may stay on the CPU."""
        indices = tensors_in(args[1]) if name in ("__getitem__", "__setitem__") else []
        places = {
            card
            for each in tensors_in(args, kwargs)
            if (card := self._card_of(each)) is not None or (each.ndim and id(each) not in map(id, indices))
        }
        if len(places) > 1:
            raise RuntimeError(f"{name} has operands on the cards {places}, where None is the CPU")
        return next(iter(places), None)

    def _entered(self, result, card):
        if card is None:
            return result
        self.users.add(threading.current_thread())
        self.used.add(card)
        for storage in (each.untyped_storage() for each in tensors_in(result)):
            if storage not in self._ledger:
                self._ledger[storage] = card
                self.held += storage.nbytes()
                weakref.finalize(storage, self._release, storage.nbytes())
                if self.held > self.capacity:
                    raise torch.OutOfMemoryError("CUDA out of memory")
        return result

    def _release(self, n_bytes):
        self.held -= n_bytes


@pytest.fixture
def cards(monkeypatch):
    cards = Cards()
    for name, value in {
        "is_initialized": lambda: True,
        "set_device": cards.set_device,
        "current_device": cards.current_device,
        "mem_get_info": cards.mem_get_info,
        "memory_reserved": lambda device: cards.held,
        "memory_allocated": lambda device: cards.held,
        "default_generators": [torch.Generator() for _ in range(2)],
        "get_rng_state": lambda index: torch.cuda.default_generators[index].get_state(),
        "set_rng_state": lambda state, index: torch.cuda.default_generators[index].set_state(state),
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(run, "_has_driver", lambda: True)
    monkeypatch.setattr(run, "_has_cuda", lambda: True)
    # A mode belongs to the thread that entered it.
    monkeypatch.setattr(
        threads, "ThreadPoolExecutor", partial(ThreadPoolExecutor, initializer=cards.__enter__)
    )
    with cards:
        yield cards
    devices.probe.cache_clear()
