"""A pretrained Hugging Face encoder that gives one state a word."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._errors import InputError
from ..text._ragged import offsets_of
from .location import download, is_hub_id

_RATE_SHARE = 0.08
_GLOVE_DEVIATION = 0.4
_WINDOW = 254
_PIECES_PER_WORD = 8
_PIECES_PER_CALL = 4096
_LEAST_FILL = 0.8
_TOUCHES_PREVIOUS = re.compile(r"[.,;:!?%)\]]+|'(?:s|re|ve|ll|d|m)|n't", re.IGNORECASE)
# The Hub's oldest models have no owner in their ids.
_OWNERLESS_ID = re.compile(r"(distil|al|xlm-|camem)?(ro)?berta?-(base|large|xx?large)[a-z0-9-]*")


class Pieces(NamedTuple):
    """Windows of word pieces in padded groups, and each word's row among all their positions."""

    ids: list[Tensor]
    masks: list[Tensor]
    rows: Tensor


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise InputError(
            "a Hugging Face model needs transformers: pip install 'temporal_fast[transformers]'"
        ) from None
    return transformers


def _folder_of(name: str) -> str:
    if os.path.isdir(folder := os.path.expanduser(name)):
        return folder
    if not is_hub_id(name) and not _OWNERLESS_ID.fullmatch(name):
        raise InputError(f"{name}: no such model folder; for the Hub, write hf://OWNER/NAME")
    return str(download(name, ("*.json", "*.safetensors", "*.txt", "*.model")))


def _without_remote_kernels(config: Any) -> Any:
    """A configuration may name a Hub repository as its attention, which transformers would run."""
    config._attn_implementation = None
    return config


def _load(name: str) -> tuple[Any, Any]:
    """The model and the `tokenizers.Tokenizer` of a Hub id or a folder."""
    transformers, folder = _transformers(), _folder_of(os.fspath(name))
    # Given an id and not a folder, transformers asks a service to convert pickled weights.
    local = {"local_files_only": True, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **local)
        model = transformers.AutoModel.from_pretrained(
            folder, config=_without_remote_kernels(config), use_safetensors=True, **local
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **local).backend_tokenizer
    except (OSError, ValueError, AttributeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{name}: cannot be loaded as a Hugging Face model: {reason}") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return model.float(), tokenizer


class WordEncoder(torch.nn.Module):
    """Its embeddings and lowest third stay frozen, which saves a third of the training time."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model, self._tokenizer = model.eval(), tokenizer
        self.width: int = model.config.hidden_size
        self._borders = tokenizer.encode("").ids
        depth = model.config.num_hidden_layers
        lists = (part for part in model.modules() if isinstance(part, torch.nn.ModuleList))
        layers = next((part for part in lists if len(part) == depth), None)
        if layers is None or len(self._borders) != 2 or model.config.is_encoder_decoder:
            raise InputError(f"a {model.config.model_type} model is no encoder of BERT's kind")
        model.requires_grad_(False)
        layers[depth // 3 :].requires_grad_(True)
        self._window = min(_WINDOW, model.config.max_position_embeddings - 4)

    @classmethod
    def from_hub(cls, name: str) -> "WordEncoder":
        return cls(*_load(name))

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "WordEncoder":
        """An encoder without its weights, from what `describe` gave. Nothing is downloaded."""
        transformers = _transformers()
        from tokenizers import Tokenizer

        config = transformers.AutoConfig.for_model(**description["config"])
        tokenizer = Tokenizer.from_str(json.dumps(description["tokenizer"]))
        config = _without_remote_kernels(config)
        model = transformers.AutoModel.from_config(config, trust_remote_code=False)
        return cls(model.float(), tokenizer)

    def describe(self) -> dict[str, Any]:
        config = json.loads(self.model.config.to_json_string(use_diff=False))
        for key in ("_name_or_path", "transformers_version", "dtype", "torch_dtype"):
            config.pop(key, None)
        return {"config": config, "tokenizer": json.loads(self._tokenizer.to_str())}

    def train(self, mode: bool = True) -> "WordEncoder":
        """Its own dropout stays off: a few passes do not need it, and a CPU is slow to draw it."""
        self.training = mode
        return self

    def prepare(self, words: Sequence[str], offsets: np.ndarray) -> Pieces:
        """Reads each run `offsets[i]:offsets[i + 1]` apart, in windows if it is long.

        A quote or hyphen that touches the previous word may have `<` before it.
        """
        split = lru_cache(maxsize=None)(self._split)
        pieces = [split(word) for word in words]
        starts = offsets_of([len(own) for own in pieces])
        windows = sorted(self._windows(starts, offsets), key=lambda w: starts[w[0]] - starts[w[1]])
        lengths = [int(starts[end] - starts[first]) + 2 for first, end in windows]
        ids, masks, rows, base = [], [], np.zeros(len(words), np.int64), 0
        for group in _like_lengths(lengths):
            longest = lengths[group[0]]
            table = np.full((len(group), longest), self.model.config.pad_token_id or 0)
            for row, index in zip(table, group, strict=True):
                first, end = windows[index]
                inner = [piece for own in pieces[first:end] for piece in own]
                row[: lengths[index]] = [self._borders[0], *inner, self._borders[1]]
                rows[first:end] = base + 1 + starts[first:end] - starts[first]
                base += longest
            ids.append(torch.from_numpy(table))
            masks.append(torch.arange(longest) < torch.tensor([lengths[i] for i in group])[:, None])
        return Pieces(ids, masks, torch.from_numpy(rows))

    def _split(self, word: str) -> list[int]:
        if len(word) == 2 and word[0] == "<":
            word = word[1]
        elif not _TOUCHES_PREVIOUS.fullmatch(word):
            word = " " + word
        ids = self._tokenizer.encode(word, add_special_tokens=False).ids
        return ids[:_PIECES_PER_WORD] or self._borders[1:]

    def _windows(self, starts: np.ndarray, offsets: np.ndarray) -> Iterator[tuple[int, int]]:
        for first, end in pairwise(offsets.tolist()):
            size = starts[end] - starts[first]
            count = -(-size // (self._window - _PIECES_PER_WORD))
            cuts = np.searchsorted(starts, np.linspace(starts[first], starts[end], count + 1))
            yield from pairwise(cuts.tolist())

    def forward(self, pieces: Pieces) -> Tensor:
        """`[words, width]`: the last layer's state at each word's first piece."""
        states = [
            self.model(input_ids=ids, attention_mask=mask).last_hidden_state.flatten(0, 1)
            for ids, mask in zip(pieces.ids, pieces.masks, strict=True)
        ]
        return torch.cat(states).index_select(0, pieces.rows)


def _like_lengths(lengths: list[int]) -> Iterator[list[int]]:
    """Groups the indices of falling lengths so that little is padding."""
    group: list[int] = []
    for index, length in enumerate(lengths):
        longest = lengths[group[0]] if group else length
        if length < _LEAST_FILL * longest or len(group) * longest >= _PIECES_PER_CALL:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def parameter_groups(model: torch.nn.Module, rate: float) -> list[dict[str, Any]]:
    """For an optimiser: the trainable weights, those of a pretrained encoder at a lower rate."""
    encoders = [part for part in model.modules() if isinstance(part, WordEncoder)]
    pretrained = {id(weight) for encoder in encoders for weight in encoder.parameters()}
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        ([weight for weight in weights if id(weight) not in pretrained], rate),
        ([weight for weight in weights if id(weight) in pretrained], rate * _RATE_SHARE),
    ]
    return [{"params": own, "lr": own_rate} for own, own_rate in groups if own]


def input_embeddings(name: str, words: Sequence[str]) -> np.ndarray:
    """float32 `[len(words), width]`: the mean of each word's pieces, on the scale of GloVe."""
    model, tokenizer = _load(name)
    table = model.get_input_embeddings().weight.detach()
    pieces = [tokenizer.encode(" " + word, add_special_tokens=False).ids for word in words]
    ids = torch.tensor([piece for own in pieces for piece in own], dtype=torch.int64)
    starts = torch.from_numpy(offsets_of([len(own) for own in pieces])[:-1])
    vectors = torch.nn.functional.embedding_bag(ids, table - table.mean(0), starts)
    return (vectors * (_GLOVE_DEVIATION / vectors.std())).numpy()
