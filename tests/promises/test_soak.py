from benchmarks.soak import soak


def test_a_short_soak(tmp_path):
    operations, kills = soak(tmp_path, 2000, kill_every=0.2)
    assert operations >= 2000 and kills > 8
