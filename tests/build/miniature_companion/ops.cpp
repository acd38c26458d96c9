extern "C" int other();
extern "C" int helper_value();
extern "C" int codec_value();

extern "C" int total() {
  return other() + helper_value() + codec_value() + 0;
}
