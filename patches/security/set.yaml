format: 1
version: 1
purpose: Mends the published security advisories that list PyTorch 2.6.0.
category: security
upstream:
  - https://github.com/pytorch/pytorch/pull/170085
  - https://github.com/pytorch/pytorch/pull/168348
  - https://github.com/pytorch/pytorch/pull/150981
  - https://github.com/pytorch/pytorch/pull/151848
  - https://github.com/pytorch/pytorch/pull/188779
  - https://github.com/pytorch/pytorch/pull/147961
  - https://github.com/pytorch/pytorch/pull/144395
  - https://github.com/pytorch/pytorch/pull/143635
  - https://github.com/pytorch/pytorch/pull/143460
  - https://github.com/pytorch/pytorch/pull/159294
  - https://github.com/pytorch/pytorch/pull/154645
  - https://github.com/pytorch/pytorch/pull/151931
  - https://github.com/pytorch/pytorch/pull/151897
patches:
  - file: unpickler-items.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2026-24747]
  - file: storage-size.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2026-24747]
  - file: cell-gates.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-3001]
  - file: ctc-empty.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-3730]
  - file: pool-stride.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-2953]
  - file: batch-sizes.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-2998, CVE-2025-2999]
  - file: bare-list.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-3000]
  - file: none-future.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-2148]
  - file: profiler-exit.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-63396]
  - file: remainder-sign.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-46148]
  - file: fold.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-46149]
  - file: fractional-pool.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-46150]
  - file: shifts.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-46152]
  - file: bernoulli.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-46153]
  - file: named-tuple-slice.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-55551]
  - file: random-like.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-55552]
  - file: random-from.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-55553]
  - file: scan-index.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-55557]
  - file: sparse-result.patch
    torch: ">=2.6,<2.7"
    fixes: [CVE-2025-55560]
