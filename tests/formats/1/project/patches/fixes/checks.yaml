format: 1
checks:
  - {name: two, shows: It adds two., command: [grep, -q, '+ 2', c10/core/answer.cpp]}
