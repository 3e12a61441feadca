"""Trains Hill's Enriched model in a plain PyTorch loop.

    python examples/train_rhythm_classifier.py [LABELLED_FILE ...]

Without files, it learns the sample articles as the shipped status model labels them.
"""

import sys
from pathlib import Path

import torch
import torch.nn.functional as F

from temporal_fast import Annotator, EventStatus
from temporal_fast.formats import read_documents
from temporal_fast.status import RhythmClassifier, collate
from temporal_fast.text import Vocabulary

EPOCHS = 15
DOCUMENTS_PER_BATCH = 8


def main(files: list[str]) -> list[float]:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if files:
        documents = Annotator.from_pretrained()(read_documents(files, dates="ignore"))
    else:
        articles = read_documents(Path(__file__).with_name("articles"))
        documents = list(EventStatus.from_pretrained().label(articles))
    documents = [one for one in documents if any(event.status for event in one.events)]
    vocabulary = Vocabulary.build(map(str.lower, document.tokens) for document in documents)
    batches = [
        collate(documents[first : first + DOCUMENTS_PER_BATCH], vocabulary).to(device)
        for first in range(0, len(documents), DOCUMENTS_PER_BATCH)
    ]

    network = RhythmClassifier(len(vocabulary)).to(device)  # positions=0 gives the Normal model
    optimizer = torch.optim.Adam(network.parameters(), lr=0.005)
    losses = []
    for epoch in range(EPOCHS):
        total = 0.0
        for batch in batches:
            loss = F.cross_entropy(network(batch), batch.labels)  # skips events with no status
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        losses.append(total / len(batches))
        print(f"epoch {epoch + 1}: loss {losses[-1]:.3f}")

    network.eval()
    with torch.no_grad():
        right = torch.cat([(network(b).argmax(1) == b.labels)[b.labels >= 0] for b in batches])
    print(f"training accuracy: {right.float().mean():.0%}")
    return losses


if __name__ == "__main__":
    main(sys.argv[1:])
