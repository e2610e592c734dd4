import json
import shutil
import subprocess
import sys

import onnxruntime
import pytest

from model_store import ModelStore, StoreError
from nextclick import Recommender, runtime
from nextclick.reference_scores import REFERENCE_FILE
from nextclick.runtime import CUDA, DeviceError


def test_a_version_that_scores_otherwise_than_at_export_is_refused(trained_store, tmp_path):
    live, store = ModelStore(trained_store).open(), ModelStore(tmp_path)
    with store.draft() as folder:
        shutil.copytree(live.path, folder, dirs_exist_ok=True)
        probes = json.loads((folder / REFERENCE_FILE).read_text())
        probes[-1]["scores"][0] += 0.05
        (folder / REFERENCE_FILE).write_text(json.dumps(probes))
        name = store.publish(folder, live.manifest).name
    with pytest.raises(StoreError, match=f"{name} was refused"):
        Recommender.load(store, name)


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="CUDA is installed")
def test_cuda_is_never_quietly_replaced_by_the_cpu(trained_store):
    assert Recommender.load(trained_store, device="auto").device == "cpu"
    with pytest.raises(DeviceError, match="onnxruntime-gpu"):
        Recommender.load(trained_store, device="cuda")


def test_the_engine_runs_without_torch_and_without_telemetry(trained_store):
    script = f"""
import os, sys
from nextclick import Recommender
found = Recommender.load({str(trained_store)!r}).recommend(["sku-1"], k=3)
print(len(found), "torch" in sys.modules, os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3 False 1\n"


@pytest.mark.parametrize("failing", ["opening", "running"])
def test_a_card_that_cannot_run_the_model_is_passed_over(
    trained_store, monkeypatch, caplog, failing
):
    reason, open_session = f"no kernel image is available for {failing}", runtime.open_session

    def fail(*arguments):
        raise RuntimeError(reason)

    def open_on_card(model, device, threads):
        session = open_session(model, "cpu", threads)
        if device == "cuda":
            session.run_with_iobinding = fail() if failing == "opening" else fail
        return session

    upload = onnxruntime.OrtValue.ortvalue_from_numpy
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(onnxruntime.OrtValue, "ortvalue_from_numpy", lambda array, _: upload(array))
    monkeypatch.setattr(onnxruntime.IOBinding, "bind_output", lambda *arguments: None)
    monkeypatch.setattr(runtime, "_cuda_obstacle", lambda: None)
    monkeypatch.setattr(runtime, "open_session", open_on_card)

    for _ in range(2):
        engine = Recommender.load(trained_store)
        assert (engine.device, engine.recommend(["sku-1"]).source) == ("cpu", "model")
    assert caplog.text.count(reason) == 1
    with pytest.raises(DeviceError, match=reason):
        Recommender.load(trained_store, device="cuda")
