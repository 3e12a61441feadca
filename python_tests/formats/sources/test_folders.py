import shutil
import tarfile
import zipfile

import pytest

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import read_documents
from temporal_fast.formats._sources import files as _files

from ..helpers import losses, read, save

pytestmark = pytest.mark.filterwarnings("ignore:.*read only when named")


@pytest.fixture
def folder(tmp_path):
    for name in ("b.txt", "a.txt", "sub/c.txt", ".hidden", "README.md"):
        save(tmp_path / "top" / name, f"text of {name}")
    return tmp_path / "top"


@pytest.mark.parametrize("kind", [None, "xztar", "gztar", "zip"])
def test_folders_and_archives_read_alike(folder, kind):
    if kind:
        folder = shutil.make_archive(folder.parent / "pack", kind, folder.parent, "top")
    assert [d.text[8:] for d in read(folder)] == ["a.txt", "b.txt", "sub/c.txt"]
    assert [d.text[8:] for d in read([f"{folder}/sub", f"{folder}/b.txt"])] == [
        "sub/c.txt",
        "b.txt",
    ]
    with pytest.raises(InputError, match="nowhere"):
        read(f"{folder}/nowhere")


def test_skipping_counts_bad_files_and_reading_is_lazy(folder):
    save(folder / "aa.bin", b"\0\1\2\3" * 9)
    stopping = iter(read_documents(folder))
    assert next(stopping).text == "text of a.txt"
    with pytest.raises(InputError, match=r"aa\.bin"):
        next(stopping)
    documents = read_documents(folder, on_error="skip")
    with pytest.warns(TemporalFastWarning, match=r"skipped .*aa\.bin"):
        assert len(list(documents)) == 3
    assert documents.skipped == 1


def test_a_damaged_archive_in_a_folder_is_a_bad_record(folder):
    save(folder / "old.zip", b"PK\x03\x04rest")
    with pytest.raises(InputError, match=r"old\.zip: cannot read"):
        read(folder)
    with pytest.warns(TemporalFastWarning, match=r"skipped .*old\.zip"):
        assert len(read(folder, on_error="skip")) == 3


def test_a_zip_in_deflate64_gets_a_message(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", "Rain")
        archive.infolist()[0].compress_type = 9  # As Windows packs large folders.
    with pytest.raises(InputError, match=r"a\.zip: .*unpack it first"):
        read(tmp_path / "a.zip")


def test_an_archive_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "MAX_RECORD_SIZE", 10_000)
    with tarfile.open(tmp_path / "a.tar.bz2", "w:bz2") as tar:
        tar.add(save(tmp_path / "a.txt", b"a" * 2_000_000), "a.txt")
    with pytest.raises(InputError, match="1,000 times its size"):
        read(tmp_path / "a.tar.bz2")


@pytest.mark.parametrize("kind", [None, "zip"])
def test_what_browsers_and_mail_programs_leave_behind_is_no_document(tmp_path, kind):
    top = tmp_path / "top"
    save(top / "wall.html", "<p>The wall fell in the night.</p>")
    save(top / "wall_files/site.css", "p { color: red }")
    save(top / "Inbox.msf", "// <!-- <mdb:mork:z v='1.4'/> -->")
    save(top / "case_files/a.txt", "Rain.")
    save(top / "NOTICE.eml", "Subject: The hall\n\nIt is closed.")
    if kind:
        top = shutil.make_archive(tmp_path / "pack", kind, tmp_path, "top")
    assert [d.text for d in read(top)] == ["It is closed.", "The wall fell in the night.", "Rain."]
    assert [d.text for d in read(f"{top}/wall_files")] == ["p { color: red }"]


@pytest.mark.parametrize("kind", [None, "zip"])
def test_files_that_are_passed_over_are_counted(folder, kind):
    for name in (".git/a", ".git/b", ".DS_Store"):
        save(folder / name, "Rain.")
    source = shutil.make_archive(folder.parent / "pack", kind, folder) if kind else folder
    documents, warning = losses(source)
    assert len(documents) == 3 and "files that are read only when named: 4" in warning


def test_linked_and_repeated_members_are_read(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for text in ("Rain.", "Snow."):
            tar.add(save(tmp_path / text, text), "in/a.txt")
        for name, kind, target in [
            ("in/hard.txt", tarfile.LNKTYPE, "in/a.txt"),
            ("in/soft.txt", tarfile.SYMTYPE, "hard.txt"),
            ("in/out.txt", tarfile.SYMTYPE, str(tmp_path / "Snow.")),
        ]:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, target
            tar.addfile(link)
    documents, warning = losses(tmp_path / "a.tar")
    assert {d.id.rpartition("/")[2]: d.text for d in documents} == {
        **dict.fromkeys(("a.txt", "hard.txt", "soft.txt"), "Rain."),
        "a (2).txt": "Snow.",
    }
    assert "links to no file in their archive: 1" in warning
