#include "macros.h"

const char* commit = COMMIT;

extern "C" int helper_value();

extern "C" int other() {
  return helper_value();
}
