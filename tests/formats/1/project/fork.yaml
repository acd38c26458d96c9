format: 1
lines:
  '2.6':
    env:
      USE_MAGMA: '0'
    source:
      git: ../upstream
      ref: v2.6.0
    torch: 2.6.0
    revision: 2
release:
  libraries:
    notices:
      libhelper*: helper.txt
sets:
- fixes
suites:
  smoke:
    tests:
    - file: smoke.py
