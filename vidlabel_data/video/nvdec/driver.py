"""Every call into NVIDIA's libraries. The tests put a stand-in in the place of `Driver`."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_void_p
from importlib.resources import files
from typing import Any

import torch

from vidlabel_data.errors import ConfigError, require

KERNEL = files("vidlabel_data.video.nvdec") / "draw.cu"
_BLOCK = (32, 8)  # threads across and down, each of which draws one pixel
_drivers: dict[int, "Driver"] = {}
_loading = threading.Lock()


def check(code: int, doing: str) -> None:
    if code:
        raise RuntimeError(f'The GPU failed to {doing} (CUDA error {int(code)}). Use backend="av" if that persists.')


def driver_for(device: torch.device | None = None) -> "Driver":
    """That of a GPU, by default the thread's current one. It raises a clear error if something is missing."""
    if not torch.cuda.is_available():
        raise ConfigError(
            'backend="nvdec" needs an NVIDIA GPU, and torch finds none. Use backend="av", or a machine with a GPU and '
            "a CUDA build of torch."
        )
    index = torch.cuda.current_device() if device is None else device.index
    with _loading:
        if index not in _drivers:
            _drivers[index] = Driver(index)
        return _drivers[index]


class Driver:
    """One GPU, in torch's own context. Its functions return CUDA's error codes, and work within `current()`."""

    def __init__(self, index: int) -> None:
        self.device = torch.device("cuda", index)
        # Each release of the GIL holds up the training thread, so only the calls that wait for the card release it.
        try:
            waiting, brief = ctypes.CDLL("libnvcuvid.so.1"), ctypes.PyDLL("libnvcuvid.so.1")
        except OSError as error:
            raise ConfigError(
                f'backend="nvdec" needs the video library of NVIDIA\'s Linux driver ({error}). Install it, or start '
                "the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility,video."
            ) from error
        self.capabilities, self.create_decoder = waiting.cuvidGetDecoderCaps, waiting.cuvidCreateDecoder
        self.resize_decoder, self.destroy_decoder = waiting.cuvidReconfigureDecoder, waiting.cuvidDestroyDecoder
        self.create_parser, self.destroy_parser = waiting.cuvidCreateVideoParser, waiting.cuvidDestroyVideoParser
        self.parse, self.decode = brief.cuvidParseVideoData, waiting.cuvidDecodePicture
        self.map, self.unmap = waiting.cuvidMapVideoFrame64, brief.cuvidUnmapVideoFrame64
        self.status = brief.cuvidGetDecodeStatus
        self._cuda, self._launch = ctypes.CDLL("libcuda.so.1"), ctypes.PyDLL("libcuda.so.1").cuLaunchKernel
        self._context, self._kernel, card, module = c_void_p(), c_void_p(), c_int(), c_void_p()
        code = _compiled(*torch.cuda.get_device_capability(index))
        check(self._cuda.cuDeviceGet(byref(card), index), "start")
        check(self._cuda.cuDevicePrimaryCtxRetain(byref(self._context), card), "start")
        with self.current():
            check(self._cuda.cuModuleLoadData(byref(module), code), "load a kernel")
            check(self._cuda.cuModuleGetFunction(byref(self._kernel), module, b"draw"), "load a kernel")

    @contextmanager
    def current(self) -> Iterator[None]:
        check(self._cuda.cuCtxPushCurrent_v2(self._context), "enter its context")
        try:
            yield
        finally:
            self._cuda.cuCtxPopCurrent_v2(byref(c_void_p()))

    def stream(self) -> int:
        """The thread's current one in torch."""
        return int(torch.cuda.current_stream(self.device).cuda_stream)

    def wait_for(self, stream: c_void_p) -> None:
        self._cuda.cuStreamSynchronize(stream)

    def draw(self, arguments: Any, width: int, height: int, stream: c_void_p) -> int:
        """Queue the kernel for an image of this size."""
        across, down = _BLOCK
        code: int = self._launch(
            self._kernel, -(-width // across), -(-height // down), 1, across, down, 1, 0, stream, arguments, None
        )
        return code


def _compiled(major: int, minor: int) -> bytes:
    nvrtc = require("cuda.bindings.nvrtc", "cuda")
    _, program = nvrtc.nvrtcCreateProgram(KERNEL.read_bytes(), b"draw.cu", 0, [], [])
    try:
        (failure,) = nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture=sm_{major}{minor}".encode()])
        if failure:
            raise ConfigError(
                f'backend="nvdec" cannot compile for this GPU, of compute capability {major}.{minor} ({failure!r}). '
                "Install a build of torch that supports it, and the cuda-bindings of the same CUDA version."
            )
        code = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, code)
        return code
    finally:
        nvrtc.nvrtcDestroyProgram(program)
