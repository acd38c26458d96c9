format: 1
not_affected:
  - id: CVE-2025-46148
    torch: "==1.13.*"
    justification: vulnerable_code_not_present
    reason: The wrong index is computed by Inductor, which this release does not have.
  - id: CVE-2025-55551
    torch: "==1.13.*"
    justification: vulnerable_code_not_present
    reason: The fault is in Dynamo, which this release does not have.
  - id: CVE-2025-55552
    torch: "==1.13.*"
    justification: vulnerable_code_not_present
    reason: The fault is in Inductor, which this release does not have.
  - id: CVE-2025-55557
    torch: "==1.13.*"
    justification: vulnerable_code_not_present
    reason: The fault is in Inductor, which this release does not have.
  - id: CVE-2025-55558
    torch: "==1.13.*"
    justification: vulnerable_code_not_present
    reason: The fault is in Inductor, which this release does not have.
  - id: CVE-2025-55560
    torch: "==1.13.*"
    justification: vulnerable_code_not_present
    reason: The fault is in Inductor, which this release does not have.
  - id: CVE-2026-4538
    torch: "==1.13.*"
    justification: vulnerable_code_not_present
    reason: This release has no torch.export, and nothing else that reads a .pt2 archive.
