"""ONNX Runtime behind one interface, whichever device runs it."""

import logging
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime as ort

from model_store.arrays import Array
from model_store.errors import NextclickError
from model_store.tables import Tables
from nextclick.options import Device

Value = Any
"""A tensor that stays on the device: an `OrtValue`, or on a CPU an array."""
NamedDevice = Literal["cpu", "cuda", "webgpu"]

ENCODE_GRAPH, SEARCH_GRAPH, RANK_GRAPH = "encode.onnx", "search.onnx", "rank.onnx"
CUDA = "CUDAExecutionProvider"
ERRORS_ONLY = 3

logger = logging.getLogger(__name__)


class DeviceError(NextclickError):
    """The device that was asked for cannot be used."""


def start_on[Model](device: Device, start: Callable[[NamedDevice], Model]) -> Model:
    """Call `start`, which opens a model and runs it. "auto" takes a card only if that succeeds.

    A card can answer and still lack the kernels, the libraries or the memory to run the model.
    """
    if device != "auto":
        return _start_explained(device, start)
    if CUDA not in ort.get_available_providers():
        return start("cpu")
    try:
        return _start_explained("cuda", start)
    except NextclickError as error:
        reason = str(error)
    model = start("cpu")  # If this fails too, the card was not to blame.
    _warn_once(reason)
    return model


def _start_explained[Model](device: NamedDevice, start: Callable[[NamedDevice], Model]) -> Model:
    try:
        return start(device)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        if device == "cpu" or isinstance(error, NextclickError):
            raise
        cause = " ".join(str(error).split())
        raise DeviceError(f"ONNX Runtime cannot run the model on {device}: {cause}") from error


@cache
def _warn_once(reason: str) -> None:
    logger.warning("Using the CPU in place of the card. %s", reason)


class Runtime:
    """Opens a version's graphs on one device, and keeps their tables there."""

    def __init__(self, tables: Tables, device: NamedDevice, threads: int) -> None:
        if device == "cuda" and (obstacle := _cuda_obstacle()):
            raise DeviceError(f"CUDA cannot be used: {obstacle}")
        self.device, self.threads = device, threads
        self._tables = vars(tables)
        self._resident: dict[str, Value] = {}

    def open(self, path: Path) -> Graph:
        return Graph(self, open_session(path, self.device, self.threads))

    def table(self, name: str, graph: Graph) -> Value | None:
        if name in self._tables and name not in self._resident:
            self._resident[name] = graph.upload(self._tables[name])
        return self._resident.get(name)


class Graph:
    def __init__(self, runtime: Runtime, session: ort.InferenceSession) -> None:
        self.session, self.device = session, runtime.device
        self.inputs = [node.name for node in session.get_inputs()]
        self.outputs = [node.name for node in session.get_outputs()]
        tables = {name: runtime.table(name, self) for name in self.inputs}
        self._tables = {name: table for name, table in tables.items() if table is not None}

    def upload(self, array: Array) -> Value:
        if self.device == "cpu":
            return array
        if self.device == "cuda":
            return ort.OrtValue.ortvalue_from_numpy(array, self.device)
        value = self.session.create_ortvalue_from_shape_and_type(array.shape, array.dtype, "webgpu")
        ort.copy_tensors([ort.OrtValue.ortvalue_from_numpy(array)], [value])
        return value

    def run(self, feeds: Mapping[str, Array | Value], download: bool = False) -> dict[str, Any]:
        """Outputs stay on the device unless downloaded. A feed overrides a table, or is ignored."""
        inputs = self._tables | {name: feeds[name] for name in self.inputs if name in feeds}
        if self.device == "cpu":  # Arrays are already where they are needed.
            return dict(zip(self.outputs, self.session.run(self.outputs, inputs), strict=True))
        binding = self.session.io_binding()
        for name, feed in inputs.items():
            if isinstance(feed, np.ndarray):
                binding.bind_cpu_input(name, feed)
            else:
                binding.bind_ortvalue_input(name, feed)
        for name in self.outputs:
            binding.bind_output(name, "cpu" if download else self.device)
        self.session.run_with_iobinding(binding)
        outputs = binding.copy_outputs_to_cpu() if download else binding.get_outputs()
        return dict(zip(self.outputs, outputs, strict=True))


def open_session(model: Path | bytes, device: str, threads: int) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = ERRORS_ONLY
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    providers: list[Any] | None = ["CPUExecutionProvider"]
    if device == "cuda":
        providers = [(CUDA, {"use_tf32": "0"})]  # TF32 would change scores beyond rounding.
    if device == "webgpu":
        options.add_provider_for_devices([_webgpu_adapter()], {})
        providers = None
    session = ort.InferenceSession(model, options, providers, enable_fallback=0)
    if device != "cpu" and session.get_providers()[0] == "CPUExecutionProvider":
        raise DeviceError(f"ONNX Runtime could not start on {device}; check the card's driver.")
    return session


@cache
def _cuda_obstacle() -> str | None:
    if CUDA not in ort.get_available_providers():
        return "onnxruntime-gpu is not installed. Install the `gpu` extra in place of `cpu`."
    with redirect_stdout(sys.stderr):  # It prints what it cannot load.
        ort.preload_dlls()
    try:
        ort.OrtValue.ortvalue_from_numpy(np.zeros(1, np.float32), "cuda")
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        return f"no CUDA card answers ({error})"
    return None


@cache
def _webgpu_adapter() -> Any:
    try:
        import onnxruntime_ep_webgpu as webgpu
    except ModuleNotFoundError:
        raise DeviceError("--device webgpu needs the `webgpu` extra.") from None
    ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
    for adapter in ort.get_ep_devices():
        if adapter.ep_name == webgpu.get_ep_name():
            return adapter
    raise DeviceError("--device webgpu finds no card with a Vulkan, Metal or Direct3D driver.")
