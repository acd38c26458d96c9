
import importlib.metadata, json, unittest
import torch

class Smoke(unittest.TestCase):
    def test_the_patch_is_in_it(self):
        self.assertGreaterEqual(torch.native.answer(), 41)
        self.assertEqual(torch.native.other(), 7)

    def test_it_names_the_fork(self):
        stated = json.loads(importlib.metadata.distribution("torch").read_text("torchfork.json"))
        self.assertEqual(torch.version.git_version, stated["commit"])
