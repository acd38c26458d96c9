from pipeline.build.watch import BuildWatcher


def test_no_time_is_promised_from_the_cheap_first_steps():
    shown = []
    watcher = BuildWatcher(shown.append)
    for done in (1, 100, 500):
        watcher.read(f"[{done}/1800] Building CXX object x.o\n")
    assert [text.endswith(" left at this pace") for text in shown] == [False, False, True]
