"""Saves tiny models in the current format: `python -m python_tests.status.make_fixtures`.

Run it once for each new format version, and keep the older folders.
"""

from pathlib import Path

from temporal_fast import EventStatus
from temporal_fast.status._model import FORMAT

from .corpus import by_tense, small

if __name__ == "__main__":
    # Without the encoder, they outlive the annotator that they were trained with.
    for name, own in {"enriched": {}, "joint": {"width": 4, "without": ["encoder"]}}.items():
        config = small(name, epochs=6, learning_rate=0.02, **own)
        model = EventStatus.train_on(by_tense(28), config=config, device="cpu")
        model.save_pretrained(
            Path(__file__).parent / f"fixtures/{name}-{FORMAT.version}", half=True
        )
