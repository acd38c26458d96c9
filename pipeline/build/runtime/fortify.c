/* Two checked calls of glibc 2.42, for libraries that were built against it and run on an older one. */
#include <arpa/inet.h>
#include <stddef.h>
#include <stdlib.h>

const char *__inet_ntop_chk(int family, const void *address, char *text, socklen_t size, size_t room) {
  if (size > room) abort();
  return inet_ntop(family, address, text, size);
}

int __inet_pton_chk(int family, const char *text, void *address, size_t room) {
  if ((family == AF_INET && room < 4) || (family == AF_INET6 && room < 16)) abort();
  return inet_pton(family, text, address);
}
