self-hosted-runner:
  labels: [build, gpu, publish]
