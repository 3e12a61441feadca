import json
import shutil
import sys

import huggingface_hub
import numpy as np
import pytest
import torch

from temporal_fast import InputError
from temporal_fast._models.encoder import WordEncoder, input_embeddings

from .tiny_encoder import save_tiny_encoder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


def read(encoder, *runs):
    words = [word for run in runs for word in run]
    with torch.no_grad():
        return encoder(encoder.prepare(words, np.cumsum([0, *map(len, runs)])))


def test_a_word_s_state_is_that_of_its_first_piece_whatever_the_batch(folder):
    import transformers

    encoder, words = WordEncoder.from_hub(folder), ["The", "mill", "opened", "on", "Monday"]
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(" ".join(words))
    expected = encoder.model(torch.tensor([inputs["input_ids"]]))[0][0, [1, 2, 3, 5, 6]]
    torch.testing.assert_close(read(encoder, words), expected)
    together = read(encoder, ["gate"], words, ["bank"] * 7, ["shop"] * 30)
    torch.testing.assert_close(together[1:6], expected)


def test_a_run_longer_than_the_model_s_positions_is_read_in_windows(folder):
    words = ["gate", "unspeakably" * 20, "\u200b", "<-"] * 60
    states = read(WordEncoder.from_hub(folder), words)
    assert states.shape == (240, 32) and states.isfinite().all()
    assert not torch.allclose(states[0], states[1])


def test_input_embeddings_are_the_mean_of_a_word_s_pieces(folder):
    opens, opened, fail, failed = input_embeddings(folder, ["open", "opened", "fail", "failed"])
    np.testing.assert_allclose(opened - failed, (opens - fail) / 2, atol=1e-6)
    assert np.std([opens, opened, fail, failed]) == pytest.approx(0.4, abs=0.01)


def test_a_folder_without_a_model_is_named(folder, tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path.name}: cannot be loaded"):
        WordEncoder.from_hub(str(tmp_path))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"temporal_fast\[transformers\]"):
        WordEncoder.from_hub("anything")


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """A copy of the encoder that stands in for any repository, and the requests for it."""
    copy, requests = shutil.copytree(folder, tmp_path / "snapshot"), []

    def download(repository, revision, allow_patterns):
        assert not {"*.py", "*.bin", "*"} & set(allow_patterns)
        requests.append(repository)
        return copy

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return copy, requests


def test_only_a_hub_id_is_downloaded(hub):
    for mistyped in ("my-encodr", "models/encoder", "./a/b"):
        with pytest.raises(InputError, match="no such model folder"):
            WordEncoder.from_hub(mistyped)
    assert {WordEncoder.from_hub(name).width for name in ("owner/name", "roberta-base")} == {32}
    assert hub[1] == ["owner/name", "roberta-base"]


def test_pickled_weights_are_refused(hub):
    (hub[0] / "model.safetensors").rename(hub[0] / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"cannot be loaded.*safetensors"):
        WordEncoder.from_hub("owner/name")


def test_a_model_s_own_code_never_runs(hub, monkeypatch):
    path = hub[0] / "config.json"
    config = json.loads(path.read_text())
    path.write_text(json.dumps({**config, "attn_implementation": "owner/kernels"}))
    assert WordEncoder.from_hub("owner/name").model.config._attn_implementation == "sdpa"
    (hub[0] / "own.py").write_text("raise SystemExit('it ran')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    path.write_text(json.dumps({**config, **own}))
    monkeypatch.setattr("builtins.input", lambda prompt: "y")
    with pytest.raises(InputError, match="custom code"):
        WordEncoder.from_hub("owner/name")
