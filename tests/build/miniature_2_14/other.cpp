#include <attention.h>
#include <inner.h>

extern "C" int other() {
  return FROM_THE_DOWNLOAD + FROM_THE_INNER_SUBMODULE;
}
