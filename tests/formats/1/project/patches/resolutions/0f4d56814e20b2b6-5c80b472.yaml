format: 1
patch: fixes/answer
replaces:
- c10/core/answer.cpp
upstream:
- path: c10/core/answer.cpp
  lines: |
    extern "C" int answer() {
      return base_value() + step();
    }
result:
- path: c10/core/answer.cpp
  mode: '100644'
  hunks:
  - line: 2
    diff: |2

       extern "C" int answer() {
      -  return base_value() + step();
      +  return base_value() + step() + 1;
       }
