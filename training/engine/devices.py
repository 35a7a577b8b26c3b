"""Choosing a device, and what it can do: bf16, and compiled steps."""

import ctypes
import functools
import logging
import platform
import re
from collections.abc import Sequence

import torch

from cpll_core.errors import InputError
from cpll_core.runs.profiles import profile_named

DEVICE_TITLES = {"cpu": "no GPU", "mps": "Apple GPU"}  # a CUDA device names itself
M_TRIM_THRESHOLD = -1  # from glibc's malloc.h
M_MMAP_THRESHOLD = -3
log = logging.getLogger(__name__)


def why_no_cuda() -> str:
    """Why PyTorch finds no CUDA device here."""
    if not torch.backends.cuda.is_built():
        return f"PyTorch {torch.__version__} is built without it"
    try:
        torch.cuda.init()
    except RuntimeError as error:  # its first sentence names a missing or an old driver
        return str(error).split(". ")[0].strip()
    return "no GPU is visible"


def parse_device(name: str) -> tuple[str, int]:
    """The kind and the index in "auto", "cpu", "mps", "cuda" or "cuda:N"."""
    name = name.strip().lower()
    if not (match := re.fullmatch(r"(auto|cpu|mps|cuda)|(cuda):([0-9]+)", name)):
        raise InputError(f"Unknown device '{name}'. Choose from: auto, cpu, mps, cuda, cuda:N.")
    return match[1] or match[2], int(match[3] or 0)


def _best_kind() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def choose_device(name: str = "auto") -> torch.device:
    """The device of this name. "auto" is a CUDA GPU, or else Apple's GPU, or else the CPU."""
    kind, index = parse_device(name)
    if kind == "auto":
        kind = _best_kind()
    if kind == "mps" and not torch.backends.mps.is_available():
        raise InputError(
            "Device 'mps' was asked for, but PyTorch finds no Apple GPU here. "
            "Choose another with --device."
        )
    if kind != "cuda":
        return torch.device(kind)
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if index >= count:
        cause = "" if count else f": {why_no_cuda()}"
        raise InputError(
            f"Device '{name}' was asked for, but PyTorch finds {count} CUDA devices here{cause}. "
            "Choose another with --device."
        )
    return torch.device("cuda", index)


def activate(device: torch.device) -> None:
    """Set this process up to train on the device."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    else:
        torch.set_flush_denormal(True)  # confident softmaxes give many denormals, which are slow
        _keep_freed_memory()


def _keep_freed_memory() -> None:
    """Stop glibc from returning memory after each step, which causes page faults in the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it allows
        libc.mallopt(M_TRIM_THRESHOLD, 256 * 2**20)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has bf16. Emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def has_float64(device: torch.device) -> bool:
    """Whether the device can hold float64. Apple's GPUs cannot."""
    return device.type != "mps"


def autocast(device: torch.device) -> torch.autocast:
    """A context that computes in bf16 where the hardware has it."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def describe(device: torch.device) -> str:
    """The device, as a run records it."""
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def device_line(names: Sequence[str], devices: Sequence[torch.device]) -> str:
    """A line that names the devices and their precision, and says why no GPU is used."""
    parts = []
    for device in dict.fromkeys(devices):
        precision = "bf16" if has_bfloat16(device) else "float32"
        name = DEVICE_TITLES.get(device.type) or torch.cuda.get_device_name(device)
        parts.append(f"{device} ({name}, {precision})")
    fell_back = "auto" in map(str.lower, names) and _best_kind() == "cpu"
    cause = f" CUDA is not available: {why_no_cuda()}." if fell_back else ""
    return f"Device: {', '.join(parts)}.{cause}"


@functools.cache
def why_not_compile(device: torch.device) -> str | None:
    """What stops `torch.compile` on this device, or None. It tries a small compilation.

    On a GPU it needs Triton, a card that Triton supports and a C compiler; on a CPU, a C++ one.
    """
    try:
        torch.compile(lambda values: values.sin() + 1)(torch.ones(8, device=device))
    except Exception as error:  # each missing piece has an error type of its own
        return str(error).strip().splitlines()[0]
    return None


def should_compile(asked: bool | None, profile: str, device: torch.device) -> bool:
    """Whether to compile a run's step: as `asked`, or else for a ResNet on CUDA."""
    record = profile_named(profile)
    by_default = device.type == "cuda" and record.has_pixels and not record.is_light
    wanted = by_default if asked is None else asked
    if not wanted:
        return False
    if (obstacle := why_not_compile(device)) is None:
        return True
    if asked:
        raise InputError(f"--compile does not work on this machine: {obstacle}")
    log.warning("Training without torch.compile, which does not work here: %s", obstacle)
    return False
