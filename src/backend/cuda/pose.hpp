#pragma once

#include "backend/backend.hpp"

namespace krig::detail::cuda {

// What decides how a GPU's work is cut up. Tests change it, so that small problems take the paths of large
// ones.
struct Pose {
  Size multiprocessors;
  double longest_call;  // Seconds
};

// The plug-in exports this as extern "C". It swaps `pose` with that of one of its back ends.
using SwapPose = void (*)(Backend& backend, Pose& pose);
inline constexpr const char* kSwapPose = "krig_cuda_swap_pose";

}  // namespace krig::detail::cuda
