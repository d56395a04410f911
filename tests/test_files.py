import os
import stat
import threading

import pytest

from ggs._files import replacing, replacing_all


def test_all_files_appear_together(tmp_path):
    paths = [tmp_path / "new/deep/a.bed", tmp_path / "new/b.html"]
    with replacing_all(*paths) as temporaries:
        for temporary in temporaries:
            temporary.write_text(temporary.suffix)
        assert not any(path.exists() for path in paths)
    found = {path.name: path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    assert found == {"a.bed": ".bed", "b.html": ".html"}


@pytest.mark.parametrize("interrupt", [True, False])
def test_a_failure_leaves_everything_as_it_was(tmp_path, interrupt):
    def write():
        with replacing_all(tmp_path / "new/deep/file", tmp_path / "old") as (_, second):
            second.write_text("changed")
            if interrupt:
                raise KeyboardInterrupt

    (tmp_path / "old").write_text("kept")
    with pytest.raises(KeyboardInterrupt if interrupt else FileNotFoundError):
        write()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old", "kept")]


@pytest.mark.parametrize("name", ["file/out", "file/deeper/out", "folder", "fine"])
def test_a_bad_place_is_refused_before_the_work(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises((OSError, ValueError), match=name.partition("/")[0]):
        replacing_all(tmp_path / "fine", tmp_path / name).__enter__()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder"]


def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with replacing(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    with replacing(pipe) as temporary:
        temporary.write_text("through")
    reader.join(10)
    assert received == ["through"]
    assert pipe.is_fifo()
