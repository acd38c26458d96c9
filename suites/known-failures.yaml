# Failures whose cause is known. docs/testing.md describes the keys.
format: 1
failures:
  - test: test_torch.TestTorch::test_bf16_supported_on_cpu
    torch: "==2.6.*"
    error: True is not false
    reason: Upstream's torch.cuda.is_bf16_supported() says yes on any ROCm build, even without a GPU.
  - test: test_nn.TestNN::test_batchnorm_nhwc_cpu
    torch: "==2.6.*"
    error: e-05 at index
    reason: >-
      Rounding: two float32 sums of 800 terms in different orders must agree to 1e-5, and differ by about 2e-5.
      Of 300 seeds, 57 miss that tolerance with the optimised wheel, and 54 with stock torch 2.13.0.
