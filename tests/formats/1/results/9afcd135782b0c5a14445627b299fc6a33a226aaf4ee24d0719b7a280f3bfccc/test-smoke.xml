<?xml version='1.0' encoding='utf-8'?>
<testsuite tests="2" failures="0" skipped="0" name="test-smoke" timestamp="2026-12-26T16:35:26.087411+00:00">
  <testcase classname="smoke.Smoke" name="test_it_names_the_fork" group="test-smoke" time="0.001" />
  <testcase classname="smoke.Smoke" name="test_the_patch_is_in_it" group="test-smoke" time="0.0" />
</testsuite>