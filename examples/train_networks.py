"""Trains the AD3 paper's two networks in a plain PyTorch loop.

    python examples/train_networks.py [CATALOGUE]

The catalogue needs a text column and a date column. Every fourth document is held out.
"""

import sys
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from temporal_fast import Annotator
from temporal_fast.dating import ACGCN, OEGCN, collate
from temporal_fast.formats import read_documents
from temporal_fast.text import Vocabulary

CATALOGUE = Path(__file__).with_name("catalogue.csv")
EPOCHS = 15


def main(catalogue: str | Path = CATALOGUE) -> None:
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    documents = Annotator.from_pretrained()(list(read_documents(catalogue, dates="required")))
    years = sorted({document.year for document in documents})
    held_out = documents[::4]
    train = [document for index, document in enumerate(documents) if index % 4]
    vocabulary = Vocabulary.build(map(str.lower, document.tokens) for document in train)

    def batch_and_labels(some):
        labels = torch.tensor([years.index(document.year) for document in some])
        return collate(some, vocabulary).to(device), labels.to(device)

    for kind in (ACGCN, OEGCN):
        network = kind(len(vocabulary), len(years), width=32, embedding_size=32).to(device)
        optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
        loader = DataLoader(train, batch_size=16, shuffle=True, collate_fn=batch_and_labels)
        for _ in range(EPOCHS):
            for batch, labels in loader:
                loss = torch.nn.functional.cross_entropy(network(batch), labels)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()

        network.eval()
        for name, some in (("training", train), ("held-out", held_out)):
            batch, labels = batch_and_labels(some)
            with torch.no_grad():
                accuracy = (network(batch).argmax(dim=1) == labels).float().mean()
            print(f"{kind.__name__} {name} accuracy: {accuracy:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
