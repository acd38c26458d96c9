format: 1
checks:
  - name: asks-the-loaded-library
    shows: Both ways into hipBLASLt ask it, and Debian's says yes for gfx90a and gfx1100, and no for gfx942.
    toolchain: debian-rocm7.2
    script: [ask_hipblaslt.py]
