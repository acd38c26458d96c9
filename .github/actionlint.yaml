self-hosted-runner:
  labels: [build, gpu, publish]
paths:
  "**/*.yml":
    ignore:
      - unexpected key "queue" for "concurrency"  # GitHub has had it since May 2026; actionlint 1.7.12 lacks it
