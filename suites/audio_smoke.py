"""The first minute with torchaudio."""

import math
import tempfile
import unittest

import torch
import torchaudio


def tone(rate: int) -> torch.Tensor:
    """One second at 440 Hz."""
    return torch.sin(2 * math.pi * 440 * torch.arange(rate, dtype=torch.float64) / rate).float()[None] / 2


class Smoke(unittest.TestCase):
    def test_a_tone_is_resampled(self) -> None:
        resampled = torchaudio.functional.resample(tone(16000), 16000, 8000)
        torch.testing.assert_close(resampled[:, 50:-50], tone(8000)[:, 50:-50], atol=0.01, rtol=0)

    def test_the_compiled_filter_runs(self) -> None:
        self.assertTrue(torchaudio._extension._IS_TORCHAUDIO_EXT_AVAILABLE)
        impulse, feedback, forward = map(torch.tensor, ([1.0, 0, 0, 0], [1.0, -0.5], [1.0, 0]))
        self.assertEqual(
            torchaudio.functional.lfilter(impulse, feedback, forward).tolist(), [1, 0.5, 0.25, 0.125]
        )

    def test_a_file_is_written_and_read(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            torchaudio.save(f"{folder}/tone.flac", tone(8000), 8000)
            signal, rate = torchaudio.load(f"{folder}/tone.flac")
        self.assertEqual(rate, 8000)
        torch.testing.assert_close(signal, tone(8000), atol=1e-3, rtol=0)
