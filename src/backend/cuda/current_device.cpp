// The runtime cannot leave a thread without a device: going back with cudaSetDevice starts a context there,
// which is GPU 0 for a thread that never chose. But the runtime works on whichever context the driver holds
// current, so this pushes the GPU's primary context and pops it again. That also keeps a caller's own
// context.

#include "backend/cuda/current_device.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <map>
#include <mutex>

#include "backend/cuda/context.hpp"

namespace krig::detail::cuda {
namespace {

// The driver's codes are the runtime's.
void check_driver(CUresult status, const char* action) { check(static_cast<cudaError_t>(status), action); }

// Linking the driver would keep the plug-in from loading, and from saying what is wrong, where there is none.
class Driver {
 public:
  // Null under a runtime that has loaded no driver, such as a simulator. It is never destroyed.
  static Driver* loaded() {
    static Driver* const driver = []() -> Driver* {
      void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
      return library == nullptr ? nullptr : new Driver(library);
    }();
    return driver;
  }

  void push(int index) { check_driver(push_(primary_context(index)), "selecting the device"); }
  void pop() const {
    CUcontext popped = nullptr;
    pop_(&popped);
  }

 private:
  // Every driver since CUDA 7 has these.
  explicit Driver(void* library)
      : device_(reinterpret_cast<decltype(device_)>(dlsym(library, "cuDeviceGet"))),
        retain_(reinterpret_cast<decltype(retain_)>(dlsym(library, "cuDevicePrimaryCtxRetain"))),
        push_(reinterpret_cast<decltype(push_)>(dlsym(library, "cuCtxPushCurrent_v2"))),
        pop_(reinterpret_cast<decltype(pop_)>(dlsym(library, "cuCtxPopCurrent_v2"))) {}

  CUcontext primary_context(int index) {
    const std::lock_guard lock(mutex_);
    if (const auto known = contexts_.find(index); known != contexts_.end()) return known->second;
    CUdevice device = 0;
    CUcontext context = nullptr;
    check_driver(device_(&device, index), "selecting the device");
    check_driver(retain_(&context, device), "starting CUDA on it");
    return contexts_[index] = context;
  }

  decltype(&cuDeviceGet) device_;
  decltype(&cuDevicePrimaryCtxRetain) retain_;
  decltype(&cuCtxPushCurrent) push_;
  decltype(&cuCtxPopCurrent) pop_;
  std::mutex mutex_;
  std::map<int, CUcontext> contexts_;
};

}  // namespace

CurrentDevice::CurrentDevice(int index) {
  if (Driver* driver = Driver::loaded()) {
    driver->push(index);
  } else {
    check(cudaGetDevice(&previous_), "asking for the current device");
    check(cudaSetDevice(index), "selecting the device");
  }
}

CurrentDevice::~CurrentDevice() {
  if (const Driver* driver = Driver::loaded()) {
    driver->pop();
  } else {
    cudaSetDevice(previous_);
  }
}

}  // namespace krig::detail::cuda
