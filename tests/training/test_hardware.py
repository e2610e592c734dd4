import pytest
import torch

from model_store.errors import NextclickError
from training.fitting.hardware import Hardware, open_hardware

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def card_without_kernels(monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError(f"{NO_KERNEL}\nAdvice on debugging follows.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Tesla P4")
    monkeypatch.setattr(torch, "ones", fail)


@pytest.mark.usefixtures("card_without_kernels")
def test_auto_passes_over_a_card_that_cannot_train_and_says_why():
    with open_hardware("auto") as hardware:
        assert hardware.device.type == "cpu"
        assert hardware.description.startswith("cpu in ")
        assert hardware.description.endswith(NO_KERNEL)


@pytest.mark.usefixtures("card_without_kernels")
@pytest.mark.parametrize(("wanted", "processes"), [("cuda", "1"), ("auto", "2")])
def test_a_card_that_is_needed_fails_with_the_reason(monkeypatch, wanted, processes):
    monkeypatch.setenv("WORLD_SIZE", processes)
    with pytest.raises(NextclickError, match=NO_KERNEL), open_hardware(wanted):
        pass


def test_the_description_names_the_card_and_the_number_format():
    hardware = Hardware(torch.device("cuda", 0), torch.bfloat16, card="NVIDIA L4")
    assert hardware.description == "cuda:0 (NVIDIA L4) in bfloat16"
