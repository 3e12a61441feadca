"""The format of a saved dater, and the migration of older ones."""

from .._models.model_format import ModelFormat, SavedModel
from ..annotator._choice import version_1_fallback

_MIXED_ARCHIVE_NAMES = {"ac-gcn": "profile-gcn", "oe-gcn": "offset-gcn"}


def _from_version_1(saved: SavedModel) -> SavedModel:
    """Version 1 named no fallback annotator, and repeated the years of the networks.

    It also gave the networks of a mixed archive the names of the paper's, and marked them.
    """
    config = saved.config
    config["fallback_annotator"] = version_1_fallback(saved)
    config.pop("own_years", None)
    for old, new in _MIXED_ARCHIVE_NAMES.items():
        if config["parts"].get(old, {}).pop("relative", False):
            _rename_member(saved, old, new)
    if "offset-gcn" in config["members"]:
        saved.tensors["offset-gcn/attention.weight"] = saved.tensors.pop("offset-gcn/voice.weight")
    return saved


def _rename_member(saved: SavedModel, old: str, new: str) -> None:
    members, parts = saved.config["members"], saved.config["parts"]
    members[members.index(old)], parts[new] = new, parts.pop(old)
    saved.tensors = {key.replace(old, new): tensor for key, tensor in saved.tensors.items()}
    for mixture in saved.extras["mixtures"]:
        mixture[0] = mixture[0].replace(old, new)


FORMAT = ModelFormat("ad3", version=2, migrations={1: _from_version_1})
