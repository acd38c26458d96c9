"""Small singular values, which a solver loses if it multiplies the matrix by its transpose."""

import unittest

import torch
from devices import DEVICE


class SingularValues(unittest.TestCase):
    def test_those_of_an_ill_conditioned_matrix_of_any_shape(self) -> None:
        torch.manual_seed(0)
        wanted = torch.tensor([1, 1e-2, 1e-4])
        for rows, columns in (3, 3), (8, 3), (3, 8):
            with self.subTest(rows=rows, columns=columns):
                left, right = (torch.linalg.qr(torch.randn(size, 3)).Q for size in (rows, columns))
                found = torch.linalg.svdvals(((left * wanted) @ right.T).to(DEVICE))
                torch.testing.assert_close(found.cpu(), wanted, rtol=0, atol=1e-6)
