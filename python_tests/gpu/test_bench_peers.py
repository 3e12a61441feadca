"""The AD3 benchmark's peers compute what our networks do, on the same rows."""

import pytest
import torch

pytest.importorskip("scipy")

from bench import ad3_peers, peers


@pytest.mark.parametrize("by_source", [False, True], ids=["for a CPU", "for a GPU"])
def test_they_give_our_logits_and_gradients(by_source, monkeypatch):
    monkeypatch.setattr(ad3_peers, "WORDS", 50)
    monkeypatch.setattr(ad3_peers, "GPU", by_source)
    monkeypatch.setattr(ad3_peers.shapes, "document_lengths", lambda _: torch.tensor([60, 31, 45]))
    data = ad3_peers.synthetic_corpus(3)
    for member, twin in zip(ad3_peers.ad3_members(data), ad3_peers.ad3_members(data), strict=True):
        ours = member.network.eval()
        plain = ad3_peers.PlainNetwork(twin.network, data, peers.SharedProjectionLSTM)
        expected, found = ours(member.batch(data.train_arrays, range(3))), plain()
        (expected.sin().sum() + found.sin().sum()).backward()
        pairs = [(found, expected), (twin.network.embeddings.grad, ours.embeddings.grad)]
        with torch.no_grad():
            pairs += [(plain(), expected) for _ in range(2)]
            assert not torch.allclose(plain(share=0.5), expected)
            assert all((a - b).norm() < 1e-4 * b.norm() for a, b in pairs)
