import subprocess
import sys

import numpy as np
import pytest

from kouyin.errors import KouyinError, UsageError
from kouyin.files import check_output, replacing, writing
from kouyin.training.feature_cache import FeatureCache, Speech, cache_size, clear_cache


def write(path, text, force=False):
    check_output(path, force=force)
    with writing(path, force=force) as (part,):
        part.write_text(text)


def contents(folder):
    return sorted(path.read_text() for path in folder.iterdir())


def test_only_untouched_output_is_replaced(tmp_path):
    (path := tmp_path / "a.txt").touch()
    write(path, "first")
    write(path, "second")
    path.write_text("sec0nd")
    with pytest.raises(UsageError, match="force="):
        write(path, "third")
    assert contents(tmp_path) == ["sec0nd"]
    write(path, "third", force=True)
    assert contents(tmp_path) == ["third"]


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_work(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    with pytest.raises(KouyinError, match="left alone"), writing(*paths, force=False) as parts:
        for path, text in zip([*parts, paths[1]], ["a", "b", "mine"], strict=True):
            path.write_text(text)
    assert (paths[0].exists(), paths[1].read_text()) == (False, "mine")
    assert contents(tmp_path) == ["a", "b", "mine"]


def test_a_live_writer_is_neither_joined_nor_swept(tmp_path):
    with writing(tmp_path / "a", force=True) as (part,):
        part.write_text("first")
        with pytest.raises(KouyinError, match="another run"):
            write(tmp_path / "a", "second", force=True)
        write(tmp_path / "b", "other")
    assert contents(tmp_path) == ["first", "other"]


def test_small_features_are_held_in_memory_up_to_a_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    monkeypatch.setattr("kouyin.training.feature_cache._HELD_BYTES", 1000)
    (cache := FeatureCache()).write("key", Speech([1.0, 1.0]), [np.ones(100), np.ones(100)])
    for segment in (0, 0, 1):
        cache.read("key", segment)[:] = 2
    clear_cache()
    assert cache.read("key", 0).sum() == 100
    with pytest.raises(FileNotFoundError):
        cache.read("key", 1)


def test_the_next_writer_clears_what_a_killed_one_left(tmp_path):
    dying = """import os, sys, kouyin.files
with kouyin.files.writing(sys.argv[1], force=False) as (part,):
    part.write_text("half")
    os._exit(9)"""
    subprocess.run([sys.executable, "-c", dying, tmp_path / "a"], check=False)
    assert "half" in contents(tmp_path)
    with replacing(tmp_path / "b") as part:
        part.write_text("whole")
    assert contents(tmp_path) == ["whole"]


@pytest.mark.parametrize("empty", [clear_cache, lambda: FeatureCache().trim()])
def test_the_cache_deletes_only_its_own(empty, tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    monkeypatch.setenv("KOUYIN_CACHE_GB", "0")
    FeatureCache().write("key", Speech([1.0], "", False, False), [np.ones((500, 2))])
    mine = {tmp_path / "features" / name for name in ("notes.txt", "a" * 40)}
    for path in mine:
        path.write_text("mine")
    (folder := tmp_path / "features" / ("b" * 40)).mkdir()
    assert cache_size() > 8000
    empty()
    assert (cache_size(), set(folder.parent.iterdir())) == (0, {*mine, folder})
