"""Choosing a device, and the precision that is fast on it."""

import torch

from cpll_core.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """Resolve "auto", "cpu", "cuda" or "cuda:N". "auto" is CUDA when there is one."""
    name = name.strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, colon, index = name.partition(":")
    if kind not in ("cpu", "cuda") or (colon and not index.isdigit()):
        raise InputError(f"Unknown device '{name}'. Choose from: auto, cpu, cuda, cuda:N.")
    if kind == "cpu":
        return torch.device("cpu")
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"Device '{name}' was asked for, but PyTorch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA devices here. Use --device cpu, or check the driver."
        )
    return torch.device("cuda", int(index or 0))


def activate(device: torch.device) -> None:
    """Set this process up to train on the device."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    else:
        torch.set_flush_denormal(True)  # confident softmaxes make many, and they are slow


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has bf16. Emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: torch.device) -> torch.autocast:
    """A context that computes in bf16 where the hardware has it."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def describe(device: torch.device) -> str:
    """The device, as a run records it."""
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"
