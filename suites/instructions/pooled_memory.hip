// hipMallocAsync maps memory into a range that it has reserved. rocSPARSE takes its buffers that way.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdlib>

int main(int, char** arguments) {
  if (getenv("DEBUG_HIP_MEM_POOL_VMHEAP")) {  // the emulated devices' way around this fault
    unsetenv("DEBUG_HIP_MEM_POOL_VMHEAP");
    return execv(arguments[0], arguments);
  }
  int *pooled, sent = 7, found = 0;
  alarm(5);
  if (hipMallocAsync(&pooled, sizeof sent, nullptr)) return 1;
  if (hipMemcpyAsync(pooled, &sent, sizeof sent, hipMemcpyHostToDevice)) return 1;
  return hipMemcpy(&found, pooled, sizeof found, hipMemcpyDeviceToHost) || found != sent;
}
