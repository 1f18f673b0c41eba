import os
import shutil
import time

import pytest

from echo_storage import Cache, InvalidArgumentError, LimitError, Sweeper
from tests.support import days_on, in_threads, plant


@pytest.mark.parametrize("value", [b"", b"\xff", "文", {"a": [1, None]}, 0])
def test_a_value_comes_back_from_its_own_cache(layout, value):
    (cache := Cache(layout, "web")).set("https://example.com/?q=../文", value)
    assert cache.get("https://example.com/?q=../文") == value
    assert Cache(layout, "models").get("https://example.com/?q=../文", "miss") == "miss"
    cache.delete("https://example.com/?q=../文")
    assert cache.get("https://example.com/?q=../文") is None


def test_each_cache_has_its_own_expiry_and_a_sweep_takes_only_entries(layout):
    plant(layout.models_cache_dir, {"model.onnx": "theirs"})
    for name in ("models", "web"):
        Cache(layout, name).set("k", 1)
    for path in layout.cache_dir.glob("*/*"):
        os.utime(path, (time.time() - 7200,) * 2)
    assert (Cache(layout, "models").get("k"), Cache(layout, "web").get("k")) == (None, 1)
    assert len(Cache(layout).sweep().deleted) == len(Sweeper(layout).run_once(days_on(1))["cache"].deleted) == 1
    assert [path.name for path in layout.cache_dir.glob("*/*")] == ["model.onnx"]


def test_the_cap_holds_without_a_sweeper(on_disk):
    layout = on_disk(cache={"max_total_mb": 1})
    for index in range(30):
        Cache(layout).set(f"{index:02}", bytes(100_000))
    assert layout.usage()["cache"].bytes <= 2**20
    with pytest.raises(LimitError):
        Cache(layout).set("k", bytes(2**21))
    with pytest.raises(InvalidArgumentError):
        Cache(layout).set("k", object())


@pytest.mark.parametrize("damage", [b"", bytes(4), b"1234j1"])
def test_damage_is_a_miss(layout, damage):
    Cache(layout).set("k", 1)
    next(layout.web_cache_dir.iterdir()).write_bytes(damage)
    assert Cache(layout).get("k") is None


def test_deleting_the_folder_at_any_moment_is_only_a_miss(layout):
    def work(index):
        for _ in range(300):
            if index:
                Cache(layout).set("k", 1)
                assert Cache(layout).get("k") in (1, None)
            else:
                shutil.rmtree(layout.cache_dir, ignore_errors=True)

    in_threads(work, 3)
