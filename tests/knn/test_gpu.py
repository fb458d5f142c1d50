"""The Triton kernels: run in Triton's interpreter, and compiled for an H100. Neither needs a GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest

from causalinfo.estimators.knn.neighbors.batches import Batches
from causalinfo.estimators.knn.neighbors.estimates import Rule
from causalinfo.execution.run import Run

CASES = [(50, (1, 1, 1), Rule(4)), (32, (2, 1, 0), Rule(2)), (37, (2, 2, 2), Rule(7, window=2))]


def compare_with_the_cpu(device):
    from causalinfo.estimators.knn.neighbors.gpu import _kernels_work

    assert _kernels_work(device)
    for rows, widths, rule in CASES:
        rng = np.random.default_rng(rows)
        # Two far clusters, so that some leaves are skipped.
        x, y, z = (rng.normal(size=(width, rows)) + 30 * (np.arange(rows) < 16) for width in widths)
        index = rng.permuted(np.tile(np.arange(rows, dtype=np.int32), (130, 1)), axis=1)
        batches = Batches(x, y, z, rule, Run())
        np.testing.assert_allclose(
            batches.on_gpu(x.T, index, device), batches.estimates(x.T, index), atol=1e-9
        )


def test_kernels_agree_with_the_cpu_in_the_interpreter():
    pytest.importorskip("triton", minversion="3.4")
    # Triton chooses the interpreter when it is first imported, so this takes a process of its own.
    subprocess.run([sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


def test_kernels_agree_with_the_cpu_on_a_gpu():
    pytest.importorskip("triton", minversion="3.4")
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA GPU")
    compare_with_the_cpu("cuda")


@pytest.mark.parametrize("name", ["kth_distances", "digamma_sums"])
def test_kernels_compile_for_an_h100(name, monkeypatch, tmp_path):
    triton = pytest.importorskip("triton", minversion="3.4")
    if os.environ.get("TRITON_INTERPRET"):
        pytest.skip("the interpreter compiles nothing")
    from triton.backends.compiler import GPUTarget

    from causalinfo.estimators.knn.neighbors import gpu_kernels

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = getattr(gpu_kernels, name)
    constants = {"GIVEN": 2, "SHARED": 3, "MOVED": 2, "K": 4, "ROWS": 16, "DRAWS": 128}
    kinds = dict.fromkeys(["leaves", "draws", "window"], "i32") | dict.fromkeys(["digamma", "sums"], "*fp64")
    signature = {
        each: "constexpr" if each in constants else kinds.get(each, "*fp32") for each in kernel.arg_names
    }
    source = triton.compiler.ASTSource(
        kernel, signature, {k: v for k, v in constants.items() if k in signature}
    )
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]


if __name__ == "__main__":
    compare_with_the_cpu("cpu")
