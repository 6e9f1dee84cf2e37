"""What can be checked of the GPU path without a GPU, and one test that needs one."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from growthcast.model import UsageError
from growthcast.model.framework import tf
from growthcast.training import train
from growthcast.training.ceilings.damping import program

SCRIPTS = Path(__file__).parents[2] / "scripts"
HAS_GPU = bool(tf.config.list_physical_devices("GPU"))


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(SCRIPTS / "write_stablehlo.py"))


@pytest.fixture(scope="module")
def programs(script):
    return script["line_programs"](script["made_up_table"](series=5))


def has_gpu_kernel(node):
    def allows(constraint):
        given = node.attr[constraint.name]
        return {*given.list.type} | {given.type} - {0} <= set(constraint.allowed_values.list.type)

    return any(
        kernel.device_type in ("GPU", "DEFAULT") and all(map(allows, kernel.constraint))
        for kernel in get_registered_kernels_for_op(node.op).kernel
    )


def without_gpu_kernel(function):
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    return {node.op for node in nodes if not has_gpu_kernel(node)}


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this build registers no GPU kernels")
def test_every_operation_in_training_has_a_gpu_kernel_for_its_types(programs):
    cpu_only = tf.function(tf.linalg.logm, [tf.TensorSpec([2, 2], tf.complex128)])
    assert without_gpu_kernel(cpu_only.get_concrete_function()) == {"MatrixLogarithm"}

    missing = {
        name: without_gpu_kernel(trainer.function) for name, (trainer, *_) in programs.items()
    }

    assert missing == {name: set() for name in programs}


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this build registers no GPU kernels")
def test_so_has_every_operation_that_trains_an_s_curve():
    assert without_gpu_kernel(program("CPU:0", 16, xla=False)) == set()


def test_the_stablehlo_programs_give_the_same_answers_through_jax(script, tmp_path):
    script["write_all"](script["made_up_table"](series=5), tmp_path)
    command = [sys.executable, SCRIPTS / "run_stablehlo.py", tmp_path]

    def run():
        return subprocess.run(command, capture_output=True, text=True)

    done = run()
    assert (done.returncode, done.stdout.count(" ms\n")) == (0, 4), done
    # Newer JAX refuses an operation from any other dialect.
    texts = "".join(path.read_text() for path in tmp_path.glob("*.mlir"))
    assert set(re.findall(r'= "?(\w+)\.\w+', texts)) <= {"stablehlo", "func"}

    for name in ("huber", "poisson", "logistic"):
        (tmp_path / f"{name}.mlir").unlink()
    arrays = dict(np.load(tmp_path / "squared.npz"))
    np.savez(tmp_path / "squared.npz", **arrays | {"answer kernel": arrays["answer kernel"] + 1e-5})
    assert "An answer differs" in run().stderr


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_asking_for_a_gpu_that_is_not_there_is_an_error():
    assert train().device == "CPU:0"
    with pytest.raises(UsageError, match="sees no GPU"):
        train(device="gpu")


@pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")
@pytest.mark.parametrize("loss", ["squared", "poisson", "huber"])
def test_the_gpu_gives_the_cpus_answers(loss):
    tf.config.experimental.reset_memory_stats("GPU:0")
    on_gpu, on_cpu = train(loss=loss), train(loss=loss, device="cpu")

    assert on_gpu.device == "GPU:0"
    assert tf.config.experimental.get_memory_info("GPU:0")["peak"] > 0
    pd.testing.assert_frame_equal(on_gpu.table(), on_cpu.table(), rtol=1e-8)
    pd.testing.assert_frame_equal(on_gpu.forecast([2030]), on_cpu.forecast([2030]), rtol=1e-8)
