# The headers that this toolchain takes from unstable, for amd64. `torchfork lock` updates this file.
format: 1
suites:
  sid:
    - name: libhipblas-common-dev
      version: 7.1.0-1+b1
      sha256: 017893ea1ac8077ed45d2f3a3978518ad4be1d7a6977234e54bbe278c3d21c56
    - name: libhipblas-dev
      version: 6.4.4-1
      sha256: 1d5cb2208dc7f4f42d88cb056af7d5158261c65ce79228a960a723023e31658c
    - name: libhipblaslt-dev
      version: 7.1.1+dfsg-4
      sha256: 8b6be908ffaf14e5825b85a8ff6156bf85c75128c5992f52e542dea346904bb7
    - name: libhipsolver-dev
      version: 6.4.1-1
      sha256: a4f8f36ad14a1c61813f58d28d29902e0874f465fcfca2ecc3dac7be4dec418a
    - name: libhipsparse-dev
      version: 6.4.3-1
      sha256: d94595a14e1cce73a3ea76b826edcb9b3d855f8f9d431aa70c233c413b30eaed
    - name: librocblas-dev
      version: 6.4.4-4
      sha256: b86fdbe87a20759346214cbe961895bd25dea58e2303739de65b71c34eb5b05b
