import os

import pytest

from temporal_fast import InputError
from temporal_fast._io.atomic import atomic_file, atomic_folder
from temporal_fast._io.lock import sole_writer
from temporal_fast._models.checkpoint import checkpoint_folder


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    with pytest.raises(InputError, match="already exists"), atomic_file(tmp_path / "a") as file:
        file.write("mine")
        (tmp_path / "a").write_text("theirs")
    assert (tmp_path / "a").read_text() == "theirs"


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    model = tmp_path / "model"
    model.mkdir()
    (model / "old").write_text("1")
    with pytest.raises(InputError, match="already exists"), atomic_folder(model):
        pass
    with pytest.raises(KeyboardInterrupt), atomic_folder(model, overwrite=True) as draft:
        (draft / "new").write_text("2")
        raise KeyboardInterrupt
    assert os.listdir(model) == ["old"]
    with atomic_folder(model, overwrite=True) as draft:
        (draft / "new").write_text("2")
    assert (os.listdir(model), os.listdir(tmp_path)) == (["new"], ["model"])


@pytest.mark.parametrize("claim", [sole_writer, checkpoint_folder])
def test_an_output_has_one_writer_under_any_name(tmp_path, claim):
    (tmp_path / "link").symlink_to(tmp_path / "out")
    with claim(tmp_path / "out"):
        for name in ("out", "link"):
            with pytest.raises(InputError, match="another job"), claim(tmp_path / name):
                pass
    with claim(tmp_path / "out"):
        pass
    assert os.listdir(tmp_path) == ["link"]
