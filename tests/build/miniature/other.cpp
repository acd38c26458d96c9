#include <cstddef>  // ccache 4.7 cannot share a file that includes nothing

extern "C" int helper_value();

extern "C" int other() {
  return helper_value();
}
