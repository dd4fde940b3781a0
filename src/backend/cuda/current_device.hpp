#pragma once

namespace krig::detail::cuda {

// Makes a GPU current on this thread, and then leaves the thread as it was. It starts CUDA on no other GPU.
class CurrentDevice {
 public:
  explicit CurrentDevice(int index);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  int previous_ = 0;
};

}  // namespace krig::detail::cuda
