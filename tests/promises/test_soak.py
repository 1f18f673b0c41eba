from benchmarks.soak import soak


def test_a_short_soak_with_a_backup(tmp_path):
    operations, kills = soak(tmp_path, 2000, kill_every=0.2, backups_at=[0.15])
    assert operations >= 2000 and kills > 8
