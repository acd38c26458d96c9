extern "C" int helper_value();

extern "C" int other() {
  return helper_value();
}
