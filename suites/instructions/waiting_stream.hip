// A stream waits for a kernel, which waits for the other GPU. torch uses RCCL this way.
#include <hip/hip_runtime.h>
#include <unistd.h>

__global__ void await(int* flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
}
__global__ void store(int* flag, int value) {
  for (volatile int step = 0; step < 1000; ++step) {}  // a kernel without this slips through
  __hip_atomic_store(flag, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

int main() {
  int* flag;
  hipStream_t side;
  hipEvent_t done;
  if (hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent | hipHostMallocPortable)) return 2;
  if (hipStreamCreateWithFlags(&side, hipStreamNonBlocking)) return 2;
  if (hipEventCreateWithFlags(&done, hipEventDisableTiming)) return 2;
  for (int gpu : {1, 0}) {  // loads the code
    if (hipSetDevice(gpu)) return 2;
    store<<<1, 1>>>(flag, 0);
    if (hipDeviceSynchronize()) return 2;
  }
  alarm(15);
  await<<<1, 1, 0, side>>>(flag);
  if (hipEventRecord(done, side) || hipStreamWaitEvent(nullptr, done)) return 2;
  await<<<1, 1>>>(flag);
  sleep(1);
  if (hipSetDevice(1)) return 2;
  store<<<1, 1>>>(flag, 1);
  return hipDeviceSynchronize() || hipSetDevice(0) || hipDeviceSynchronize();
}
