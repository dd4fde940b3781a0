// What gpusim lacks, loaded ahead of it: the driver's contexts, as NVIDIA documents them, and a syevd that
// refuses large matrices. A context here is its device's number plus one.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>

enum { kDeepestStack = 16, kInvalidValue = 3, kInvalidContext = 201, kMostEigenRows = 37 };

static atomic_int started;
static _Thread_local int covered[kDeepestStack];
static _Thread_local int depth;

// A bit for each device that has a context.
int stand_in_started_devices(void) { return started; }
int stand_in_pushed_contexts(void) { return depth; }

static int switch_to(int device) { return ((int (*)(int))dlsym(RTLD_NEXT, "cudaSetDevice"))(device); }

int cudaSetDevice(int device) {
  const int status = switch_to(device);
  if (status == 0) started |= 1 << device;
  return status;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDevicePrimaryCtxRetain(intptr_t* context, int device) {
  started |= 1 << device;
  *context = device + 1;
  return 0;
}

int cuCtxPushCurrent_v2(intptr_t context) {
  if (context == 0 || depth == kDeepestStack) return kInvalidContext;
  ((int (*)(int*))dlsym(RTLD_NEXT, "cudaGetDevice"))(&covered[depth++]);
  return switch_to((int)context - 1);
}

int cuCtxPopCurrent_v2(intptr_t* context) {
  *context = 0;
  return depth == 0 ? kInvalidContext : switch_to(covered[--depth]);
}

typedef int SizeSyevd(void*, void*, int, int, int64_t, int, void*, int64_t, int, void*, int, void*, void*);

int cusolverDnXsyevd_bufferSize(void* handle, void* settings, int job, int triangle, int64_t rows, int a_type,
                                void* a, int64_t ld, int values_type, void* values, int type,
                                void* device_bytes, void* host_bytes) {
  if (rows > kMostEigenRows) return kInvalidValue;
  return ((SizeSyevd*)dlsym(RTLD_NEXT, "cusolverDnXsyevd_bufferSize"))(handle, settings, job, triangle, rows,
                                                                       a_type, a, ld, values_type, values,
                                                                       type, device_bytes, host_bytes);
}
