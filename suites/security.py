"""Set security: bad input is refused, and compiled code gives the eager result. It all runs on the CPU.

The set's checks run these tests too, through a link in its folder.
"""

import collections
import io
import pickle
import subprocess
import sys
import tempfile
import textwrap
import unittest
import zipfile
from unittest import mock

import torch
import torch.nn.functional as F
from torch.nn.utils import rnn


def saved(value, **options) -> io.BytesIO:
    file = io.BytesIO()
    torch.save(value, file, **options)
    file.seek(0)
    return file


class TensorWithItems:
    """It is pickled as a tensor, and then as assignments to that tensor's elements."""

    def __init__(self, items) -> None:
        self.items = items

    def __reduce_ex__(self, protocol):
        return (*torch.zeros(4).__reduce_ex__(protocol), None, None, iter(self.items))


class TaggedTensor(torch.Tensor):
    pass


class Registry(dict):
    pass


class Settings:
    def __init__(self) -> None:
        self.rates = {"first": 0.1, "last": 0.01}


class Checkpoints(unittest.TestCase):
    def test_cve_2026_24747_items_are_set_only_on_dictionaries(self) -> None:
        for items in ([(0, 1.0)], [(0, 1.0), (1, 2.0)]):  # pickle has one opcode for each
            with self.subTest(items=items), self.assertRaisesRegex(pickle.UnpicklingError, "dictionar"):
                torch.load(saved(TensorWithItems(items)), weights_only=True)

    def test_cve_2026_24747_a_storage_fits_into_its_record(self) -> None:
        short = io.BytesIO()
        with zipfile.ZipFile(saved(torch.zeros(4))) as whole, zipfile.ZipFile(short, "w") as copy:
            for name in whole.namelist():
                copy.writestr(name, whole.read(name)[:-4] if name.endswith("/data/0") else whole.read(name))
        short.seek(0)
        with self.assertRaisesRegex(RuntimeError, "has 12 bytes"):
            torch.load(short, weights_only=True)

    def test_ordinary_checkpoints_load(self) -> None:
        model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
        optimiser = torch.optim.Adam(model.parameters())
        model(torch.rand(3, 2)).sum().backward()
        optimiser.step()
        tagged = torch.ones(2).as_subclass(TaggedTensor)
        tagged.tags = {"unit": "metre"}
        tensors = {
            "plain": torch.rand(2, 3).t(),
            "empty": torch.zeros(0),
            "view": torch.arange(9)[2:5],
            "half": torch.ones(3, dtype=torch.bfloat16),
            "odd storage": torch.arange(10, dtype=torch.uint8)[:8].view(torch.int32),
            "coo": torch.eye(3).to_sparse(),
            "csr": torch.eye(3).to_sparse_csr(),
            "parameter": torch.nn.Parameter(torch.rand(2)),
            "subclass": tagged,
            "model": model.state_dict(),
            "moments": optimiser.state_dict()["state"],
        }
        others = {
            "groups": optimiser.state_dict()["param_groups"],
            "counter": collections.Counter("aab"),
            "registry": Registry(a=1, b=2),
        }
        for zipped in (True, False):
            expected = {name: each for name, each in tensors.items() if zipped or name != "odd storage"}
            file = saved((expected, others, Settings()), _use_new_zipfile_serialization=zipped)
            with self.subTest(zipped=zipped):
                with torch.serialization.safe_globals([TaggedTensor, Registry, Settings]):
                    loaded, loaded_others, settings = torch.load(file, weights_only=True)
                torch.testing.assert_close(loaded, expected, rtol=0, atol=0)
                self.assertEqual(list(map(type, loaded.values())), list(map(type, expected.values())))
                self.assertEqual(loaded["subclass"].tags, tagged.tags)
                self.assertEqual(loaded_others, others)
                self.assertIs(type(loaded_others["registry"]), Registry)
                self.assertEqual(settings.rates, Settings().rates)
        with tempfile.NamedTemporaryFile() as file:
            torch.save(model.state_dict(), file.name)
            torch.testing.assert_close(torch.load(file.name, mmap=True), model.state_dict())


class Operators(unittest.TestCase):
    def test_cve_2025_3001_a_recurrent_cell_has_all_its_gates(self) -> None:
        x, state = torch.ones(1, 2), torch.ones(1, 3)
        for rows in (1, 4):
            weights = torch.ones(rows, 2), torch.ones(rows, 3)
            with self.subTest("lstm", rows=rows), self.assertRaisesRegex(RuntimeError, "4 gates"):
                torch.lstm_cell(x, (state, state), *weights)
            with self.subTest("gru", rows=rows), self.assertRaisesRegex(RuntimeError, "3 gates"):
                torch.gru_cell(x, state, *weights)
        _, cell = torch.lstm_cell(x, (state, state), torch.zeros(12, 2), torch.zeros(12, 3))
        torch.testing.assert_close(cell, state / 2)
        torch.testing.assert_close(torch.gru_cell(x, state, torch.zeros(9, 2), torch.zeros(9, 3)), state / 2)

    def test_cve_2025_3730_ctc_loss_refuses_an_empty_batch(self) -> None:
        targets = torch.zeros(0, 2, dtype=torch.long)
        for lengths in ([], torch.zeros(0, dtype=torch.long)):
            with self.subTest(lengths=lengths), self.assertRaisesRegex(RuntimeError, "must not be empty"):
                F.ctc_loss(torch.zeros(3, 0, 4), targets, lengths, lengths)
        even = torch.full((1, 1, 4), 0.25).log()
        torch.testing.assert_close(F.ctc_loss(even, torch.tensor([[1]]), [1], [1]), -even[0, 0, 1])

    @unittest.skipUnless(torch.backends.mkldnn.is_available(), "this build has no oneDNN")
    def test_cve_2025_2953_onednn_pooling_refuses_a_stride_of_zero(self) -> None:
        x = torch.rand(1, 1, 4, 4)
        with self.assertRaisesRegex(RuntimeError, "stride must be positive"):
            torch.mkldnn_max_pool2d(x.to_mkldnn(), 2, stride=0)
        torch.testing.assert_close(torch.mkldnn_max_pool2d(x.to_mkldnn(), 2).to_dense(), F.max_pool2d(x, 2))

    def test_cve_2025_2998_and_cve_2025_2999_batch_sizes_are_checked(self) -> None:
        for unpack in (rnn.pad_packed_sequence, rnn.unpack_sequence):
            for sizes in ([], [1, 0, 1], [1, -1]):
                packed = rnn.PackedSequence(torch.ones(2, 1), torch.tensor(sizes, dtype=torch.long))
                with self.subTest(unpack.__name__, sizes=sizes):
                    self.assertRaisesRegex(RuntimeError, "batch_sizes must", unpack, packed)
        sequences = [torch.rand(3, 2), torch.rand(1, 2)]
        torch.testing.assert_close(rnn.unpack_sequence(rnn.pack_sequence(sequences)), sequences)


class TorchScript(unittest.TestCase):
    def test_cve_2025_3000_a_list_has_an_element_type(self) -> None:
        def compiled(annotation: str, value: str):
            source = f"""
                def make():
                    items: {annotation} = {value}
                    return items
            """
            return torch.jit.CompilationUnit(textwrap.dedent(source)).make

        for value in ("[]", "[1]", "[i for i in range(1)]"):
            for annotation in ("list", "Optional[list]"):
                with self.subTest(annotation=annotation, value=value):
                    self.assertRaisesRegex(
                        RuntimeError, "annotation of type List", compiled, annotation, value
                    )
        for annotation in ("List[int]", "list[int]", "Optional[List[int]]", "Any"):
            self.assertEqual(compiled(annotation, "[1]")(), [1])

        class Holder:
            def __init__(self):
                self.items: list = []

        self.assertRaisesRegex(RuntimeError, "annotation of type List", torch.jit.script, Holder)

    def test_cve_2025_2148_none_is_no_future(self) -> None:
        end_with = torch.ops.profiler._call_end_callbacks_on_jit_fut
        handle = torch.ops.profiler._record_function_enter("step")
        self.assertRaisesRegex(RuntimeError, "Future", end_with, handle, None)
        future = torch.futures.Future()
        ended = end_with(handle, future)
        future.set_result(7)
        self.assertEqual(ended.wait(), 7)


class Profiler(unittest.TestCase):
    def test_cve_2025_63396_a_profiler_may_run_until_the_exit(self) -> None:
        for end in ("pass", "profiler.stop()"):
            program = (
                f"import torch; profiler = torch.profiler.profile(with_stack=True); profiler.start(); {end}"
            )
            done = subprocess.run(
                [sys.executable, "-c", program], capture_output=True, text=True, timeout=240
            )
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertNotIn("Traceback", done.stderr)


class Compiler(unittest.TestCase):
    def assert_as_eager(self, function, *inputs, **settings) -> None:
        torch.compiler.reset()
        results = []
        for each in (function, torch.compile(function, options=settings or None)):
            torch.manual_seed(0)
            results.append(each(*(tensor.clone() for tensor in inputs)))
        torch.testing.assert_close(results[1], results[0])

    def test_cve_2025_46148_a_slice_of_a_padded_tensor_has_the_right_elements(self) -> None:
        def distance(x):
            return F.pairwise_distance(*F.pad(x, (1,) * 6, mode="reflect").flatten(1).chunk(2, dim=1))

        self.assert_as_eager(distance, torch.rand(2, 3, 4, 4, 4))

    def test_cve_2025_46149_fold_adds_up_its_blocks(self) -> None:
        def fold(apart, overlapping):
            return F.fold(apart, (4, 4), 2, stride=2), F.fold(overlapping, (5, 21), 2)

        self.addCleanup(torch.set_num_threads, torch.get_num_threads())
        for threads in (1, 2):  # only several threads add atomically
            torch.set_num_threads(threads)
            with self.subTest(threads=threads):
                self.assert_as_eager(fold, torch.rand(1, 4, 4), torch.rand(1, 8, 80))

    def test_cve_2025_46150_fractional_pooling_takes_the_same_windows(self) -> None:
        def pool(x, samples):
            return F.fractional_max_pool2d(x, 2, (4, 3), return_indices=True, _random_samples=samples)

        self.assert_as_eager(pool, torch.rand(1, 1, 10, 9), torch.tensor([[[0.1, 0.9]]]))

    def test_cve_2025_46152_a_shift_may_be_out_of_range(self) -> None:
        def shift(*pairs):
            return [(pair[0] >> pair[1], pair[0] << pair[1]) for pair in pairs]

        # Single elements, since the vectorised shifts were right.
        cases = [(torch.int64, 1000, 64), (torch.int64, -1000, 65), (torch.int32, 1000, -30)]
        cases += [(torch.uint8, 200, 33), (torch.int8, -100, 2), (torch.int32, -3, 31)]
        self.assert_as_eager(shift, *(torch.tensor(pair, dtype=dtype) for dtype, *pair in cases))

    def test_cve_2025_46153_dropout_draws_the_eager_mask(self) -> None:
        self.assert_as_eager(lambda x: F.dropout2d(x), torch.ones(2, 16, 1, 1), fallback_random=True)

    def test_cve_2025_55551_a_named_result_can_be_sliced(self) -> None:
        self.assert_as_eager(lambda x: torch.linalg.lu(x)[:2], torch.rand(3, 3))

    def test_cve_2025_55552_random_numbers_follow_their_input_s_layout(self) -> None:
        def draw(small, large):
            turned = torch.rot90(small), torch.rot90(large)
            return [(torch.randn_like(x), torch.rand_like(x), torch.randint_like(x, 99)) for x in turned]

        self.assert_as_eager(draw, torch.ones(2, 2), torch.ones(4, 5), fallback_random=True)

    def test_cve_2025_55553_random_takes_a_lower_bound(self) -> None:
        self.assert_as_eager(lambda x: x.random_(3, 99), torch.ones(8))
        self.assert_as_eager(lambda x: x.random_(3, to=99), torch.ones(8))

    def test_cve_2025_55557_a_scan_of_one_element_has_an_index(self) -> None:
        from torch._inductor.codegen.common import BackendFeature
        from torch._inductor.codegen.cpp import CppScheduling

        # Only GPUs get this lowering. For one element it needs no scan, so the CPU can stand in.
        features = {*CppScheduling.backend_features, BackendFeature.SCAN, BackendFeature.TUPLE_REDUCTION}
        with mock.patch.object(CppScheduling, "backend_features", features):
            self.assert_as_eager(lambda x: (*x.cummin(0), *x.cummax(-2)), torch.rand(1, 3))

    def test_cve_2025_55560_a_sparse_tensor_may_be_made_on_the_way(self) -> None:
        self.assert_as_eager(lambda x: x.to_sparse().to_dense(), torch.eye(2))
