"""What users are told about their machine. GPUs are played by torch's own queries, patched."""

from dataclasses import replace

import pytest
import torch

from cpll_core import InputError
from training.cli.parser import main
from training.data.backbones import BACKBONES
from training.engine import devices


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


def old_driver():
    raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040). Please")


@pytest.mark.parametrize(
    ("has_cuda", "cause"),
    [
        (False, "is built without it"),
        (True, "driver on your system is too old (found version 11040)."),
    ],
)
def test_falling_back_to_the_cpu_says_why(no_gpu, monkeypatch, capsys, has_cuda, cause):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: has_cuda)
    monkeypatch.setattr(torch.cuda, "init", old_driver)
    assert main(["grid", "--dry-run"]) == 0
    assert cause in capsys.readouterr().out.partition("Device: cpu")[2]
    assert main(["grid", "--dry-run", "--device", "cpu"]) == 0
    assert cause not in capsys.readouterr().out


def test_a_mac_uses_its_gpu_unless_told_otherwise(no_gpu, monkeypatch, capsys):
    assert main(["grid", "--dry-run", "--device", "mps"]) == 1
    assert "finds no Apple GPU" in capsys.readouterr().err
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert main(["grid", "--dry-run"]) == 0
    assert capsys.readouterr().out.endswith("Device: mps (Apple GPU, float32).\n")
    assert devices.choose_device("cpu").type == "cpu"
    mps = devices.choose_device("MPS")
    assert (devices.describe(mps), devices.has_float64(mps)) == ("mps", False)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate"), "ran out of memory"),
        (RuntimeError("MPS backend out of memory"), "ran out of memory"),
        (RuntimeError("CUDA error: unknown error"), "^CUDA error"),
    ],
)
def test_a_full_gpu_is_not_blamed_on_the_download(error, cause):
    class TooLarge(torch.nn.Module):
        def to(self, device):
            raise error

    backbone = replace(BACKBONES["resnet18"], build=lambda weights: TooLarge())
    with pytest.raises((InputError, RuntimeError), match=cause):
        backbone.load(torch.device("cuda", 0))


def test_the_paper_profile_on_a_cpu_comes_with_a_warning(no_gpu, capsys):
    command = "run --dataset cifar10 --epsilon 0.1 --method proden --profile paper --dry-run"
    main(command.split())
    assert "meant for a GPU" in capsys.readouterr().out
    main(command.replace("paper", "small").split())
    assert "meant for a GPU" not in capsys.readouterr().out


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "float32"), ((8, 9), "bf16")])
def test_a_gpu_is_named_with_its_precision(gpus, capability, precision):
    gpus(1, capability)
    line = devices.device_line(["auto"], [devices.choose_device()])
    assert line == f"Device: cuda:0 (Card, {precision})."


def test_compiling_is_left_out_where_it_does_not_work(monkeypatch, caplog):
    def no_triton(function):
        raise RuntimeError("Cannot find a working triton installation.\nMore")

    gpu = torch.device("cuda", 0)
    monkeypatch.setattr(torch, "compile", no_triton)
    monkeypatch.setattr(devices, "why_not_compile", devices.why_not_compile.__wrapped__)
    assert not devices.should_compile(None, "paper", gpu)
    assert "working triton" in caplog.text
    with pytest.raises(InputError, match="working triton"):
        devices.should_compile(True, "paper", gpu)
    monkeypatch.setattr(devices, "why_not_compile", lambda device: None)
    assert devices.should_compile(None, "paper", gpu)
    assert not devices.should_compile(None, "frozen", gpu)
    assert not devices.should_compile(None, "small", gpu)
