"""An annotator's network to and from the contents of a model folder."""

from dataclasses import asdict
from typing import Any

from torch import Tensor

from .._models.encoder import WordEncoder
from .._models.model_format import ModelFormat, SavedModel
from .._models.seeding import seeded
from ..text import Vocabulary
from ._forward_pass import Predictor
from ._network.network import Sizes
from ._network.recurrent import RecurrentNetwork
from ._network.with_encoder import EncoderNetwork


def _name_absent_heads(saved: SavedModel) -> SavedModel:
    """Version 1 left out the size of a head that the network lacks."""
    saved.config["sizes"] = {"relation": 0, "factuality": 0} | saved.config["sizes"]
    return saved


FORMAT = ModelFormat("annotator", version=2, migrations={1: _name_absent_heads})


def contents(predictor: Predictor) -> tuple[dict[str, Any], dict[str, Tensor], dict[str, Any]]:
    """The settings, tensors and extras to save."""
    network = predictor.network
    config = {"sizes": asdict(network.sizes), "tags": predictor.tags, "styles": predictor.styles}
    return config, network.state_dict(), network.extras()


def restore(saved: SavedModel) -> Predictor:
    with saved.reading(), seeded():
        vocabulary, tags = Vocabulary(saved.extras["vocabulary"]), saved.config["tags"]
        sizes = Sizes(**saved.config["sizes"])
        if "encoder" in saved.extras:
            encoder = WordEncoder.from_description(saved.extras["encoder"])
            network: RecurrentNetwork = EncoderNetwork(sizes, vocabulary, len(tags), encoder)
        else:
            network = RecurrentNetwork(sizes, vocabulary, len(tags))
        network.load_state_dict(saved.tensors)
        return Predictor(network, tags, saved.config["styles"])
