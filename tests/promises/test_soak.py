from benchmarks.soak import soak


def test_a_short_soak_with_a_backup(tmp_path):
    operations, kills = soak(tmp_path, 1500, kill_every=100, backups_at=[0.15])
    assert operations.total() >= 1500 and kills > 8
