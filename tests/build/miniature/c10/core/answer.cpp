#include <c10/util/Exception.h>

extern "C" int answer() {
  return base_value() + 1;
}
