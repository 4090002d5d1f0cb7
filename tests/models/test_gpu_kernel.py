"""The Triton sweep: interpreted, compiled ahead of time, and on a real device if there is one."""

import importlib
import json
import re
import subprocess
import sys

import pytest
import torch

from aoc_app.kernels import choice
from aoc_app.layers.routing.em import EmRouting, ReferenceSweep
from tests import gpu_interpreter
from tests.gpu_interpreter import Case, assert_same, compare, problem, results

triton = pytest.importorskip("triton")
gpu = importlib.import_module("aoc_app.kernels.gpu")
pytestmark = pytest.mark.slow  # it compiles kernels
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

LAYERS = {
    "conv1": {"parents": 16, "windows": 36, "children": 72, "shared": 72},
    "conv2": {"parents": 16, "windows": 16, "children": 144, "shared": 144},
    **{
        f"class{parents}": {"parents": parents, "windows": 1, "children": 256, "shared": 16}
        for parents in (2, 7, 11, 40, 100)
    },
}


@pytest.fixture(scope="module")
def interpreted():
    command = [sys.executable, gpu_interpreter.__file__]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", [*gpu_interpreter.CASES, "inference mode"])
def test_interpreted_sweep_equals_the_reference(interpreted, name):
    assert interpreted[name] is None, interpreted[name]


def test_cuda_devices_get_the_triton_sweep():
    assert choice._fused(torch.device("cuda", 1)) is gpu.TritonSweep


def _type(parameter):
    if parameter.is_constexpr:
        return "constexpr"
    if parameter.do_not_specialize:
        return "i32"
    return "*i64" if parameter.name == "windows" else "*fp32"


@pytest.mark.parametrize("architecture", [75, 80, 90])
@pytest.mark.parametrize("tile", gpu.TILES, ids=lambda tile: f"{tile.children}x{tile.parents}")
@pytest.mark.parametrize("first", [True, False], ids=["first", "later"])
@pytest.mark.parametrize("name", ["forward", "backward_parents", "backward_children"])
def test_kernel_compiles(name, first, tile, architecture, tmp_path):
    kernel, constants = getattr(gpu.gpu_sweep, name), tile.options(first)
    options = {key: constants.pop(key) for key in ("num_warps", "enable_fp_fusion")}
    signature = {parameter.name: _type(parameter) for parameter in kernel.params}
    # As a launch finds them: torch aligns its memory.
    aligned = {
        (index,): [["tt.divisibility", 16]]
        for index, kind in enumerate(signature.values())
        if kind.startswith("*")
    }
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    target = triton.backends.compiler.GPUTarget("cuda", architecture, 32)
    code = triton.compile(source, target=target, options=options).asm
    assert not re.search(r"tf32|mma\.|\.f64", code["ptx"]) and "fma." in code["ptx"]

    binary = tmp_path / "kernel.cubin"
    binary.write_bytes(code["cubin"])
    command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary]
    usage = subprocess.check_output(command, encoding="utf-8")
    # The assembler may spill a few words to fit one more program. A whole matrix would be 64 bytes.
    assert int(re.search(r"STACK:(\d+)", usage)[1]) < 64, usage


@pytest.mark.gpu
@needs_cuda
class TestOnDevice:
    @pytest.mark.parametrize("iterations", [1, 2, 3])
    @pytest.mark.parametrize("layer", LAYERS)
    def test_sweep_equals_the_reference(self, layer, iterations):
        compare(Case(iterations=iterations, images=96, **LAYERS[layer]), "cuda")

    @pytest.mark.parametrize("name", gpu_interpreter.CASES)
    def test_ragged_shapes_on_the_last_device(self, name):
        compare(gpu_interpreter.CASES[name], f"cuda:{torch.cuda.device_count() - 1}")

    def test_inference_mode(self):
        gpu_interpreter.compare_in_inference_mode(Case(7, 2), "cuda")

    def test_training_uses_it(self):
        name = EmRouting(parents=7, iterations=2).kernel_name
        assert name(torch.empty(1, 7, 4, 4, device="cuda")) == "triton"
        assert name(torch.empty(1, 1000, 4, 4, device="cuda")) == "reference"

    def test_a_graph_replays_it_on_new_poses(self):
        children = problem(Case(7, 2), "cuda")
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            results(gpu.TritonSweep, children, 2)
        with torch.cuda.graph(graph, stream=side):
            found = results(gpu.TritonSweep, children, 2)
        for _ in range(2):
            children.pose.detach().mul_(0.9)
            graph.replay()
            assert_same(found, results(ReferenceSweep, children, 2))
