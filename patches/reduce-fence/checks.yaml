format: 1
checks:
  - name: last-block-acquires
    shows: On gfx942, a reduction invalidates its cache before it reads what other blocks wrote.
    reads: ["*.h", "*.hpp", "*.cuh"]
    compile:
      probe: probe.hip
      archs: [gfx942]
      look_at: isa
      function: combine_blocks
      has: [buffer_inv]
