import itertools

import pytest

from pipeline.build.costs import NO_RECORD, Costs, Forecast, cost_name, shipped_costs
from pipeline.build.watch import BuildWatcher, Progress

# As in PyTorch, the cheap files come first.
SECONDS = {f"core/{at}.cpp": 2 for at in range(300)} | {f"hip/{at}.hip": 60 for at in range(100)}


def shown_while_building(names, built_earlier=(), slowness=1, cached=(), busy=()):
    shown, now, hits = [], [0], []
    forecast = Forecast(Costs(SECONDS), [f"x.dir/{name}.o" for name in built_earlier])
    watcher = BuildWatcher(Progress(shown.append, forecast, hits.__len__, lambda: now[0]).step)
    for done, name in enumerate(names, 1):
        now[0] += 0.2 if name in cached else SECONDS.get(name, 30) * (6 if name in busy else slowness)
        hits += [name] * (name in cached)
        step = f"Building object x.dir/{name}.o" if name in SECONDS else f"Generating {name}"
        watcher.read(f"[{done}/{len(names)}] {step}\n")
    return shown


@pytest.mark.parametrize(("slowness", "left"), [(1, "about 105 min left"), (0.5, "about 52 min left")])
def test_the_time_left_weighs_the_files_to_come(slowness, left):
    shown = shown_while_building(list(SECONDS), slowness=slowness)
    assert "left" not in shown[0]
    assert shown[139].endswith(left)


def test_the_time_left_forgets_that_the_machine_was_busy():
    names = list(SECONDS)
    left = [shown_while_building(names, busy=busy)[329].split("about ")[1] for busy in ((), names[:140])]
    minutes = [int(each.split()[0]) for each in left]
    assert minutes[0] <= minutes[1] <= 1.05 * minutes[0]


def test_without_a_record_every_step_counts_the_same():
    shown, clock = [], itertools.count(step=300)
    watcher = BuildWatcher(Progress(shown.append, Forecast(NO_RECORD), lambda: 0, clock.__next__).step)
    for done in range(21):  # as torch.utils.cpp_extension prints them
        watcher.read(f"[{done + 1}/23] hipcc -c /tree/{done}.hip -o /tree/build/{done}.o -std=c++17\n")
    assert shown[-1].endswith("about 10 min left")


def test_generators_do_not_set_the_pace():
    shown = shown_while_building([*(f"{at}.h" for at in range(30)), *SECONDS])
    assert "left" not in shown[29]
    assert shown[169].endswith("about 105 min left")


def test_cache_hits_do_not_set_the_pace():
    names = list(SECONDS)
    shown = shown_while_building(names, cached=names[:320])
    assert shown[319].endswith("320 from the cache")
    assert shown[339].endswith("320 from the cache, up to 60 min left")


def test_a_file_of_gpu_code_costs_more_with_each_gpu():
    one, four = shipped_costs(1), shipped_costs(4)
    assert four.of("hip/Sort.hip.o") > 2.5 * one.of("hip/Sort.hip.o")
    assert four.of("native/TensorShape.cpp.o") == one.of("native/TensorShape.cpp.o")


def test_a_resumed_build_does_not_expect_what_it_has_built():
    names = list(SECONDS)
    assert shown_while_building(names[300:], names[:300])[49].endswith("about 50 min left")


def test_a_rebuild_of_known_files_still_has_an_estimate():
    assert shown_while_building(list(SECONDS)[:40], SECONDS)[19].endswith("about 5 min left")


def test_a_kernel_has_one_name_however_it_is_compiled():
    folder = "caffe2/CMakeFiles/torch_hip.dir/__/aten/src/ATen/native/hip"
    outputs = [f"{folder}/./torch_hip_generated_Sort.hip.o", f"{folder}/Sort.hip.o"]
    assert set(map(cost_name, outputs)) == {"hip/Sort.hip"}
    assert "hip/AbsKernel.hip" in shipped_costs(2).seconds
    assert shipped_costs(2).of("new/file.hip.o") > shipped_costs(2).of("new/file.cpp.o")


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("cxx -MF x.dir/a.cpp.o.d -o x.dir/a.cpp.o -c /tree/a.cpp", "x.dir/a.cpp.o"),
        ("cd x.dir && cmake -D verbose:BOOL=OFF -P x.dir/a.hip.o.cmake", "x.dir/a.hip.o"),
        ("cxx -o lib/libx.so x.dir/a.cpp.o && :", ":"),
    ],
)
def test_a_verbose_step_is_known_by_its_object(line, output):
    steps = []
    BuildWatcher(lambda *step: steps.append(step)).read(f"[1/2] {line}\n")
    assert steps == [(1, 2, output)]
