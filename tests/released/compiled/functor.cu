#include "krig/custom_kernel.cuh"

struct ReleasedFunctor {
  template <class T>
  KRIG_ANY_DEVICE T operator()(krig::Numbers<T> a, krig::Numbers<T> b, krig::Numbers<T> parameters) const {
    return parameters[0] * a[0] * b[0];
  }
};

krig::Kernel released_functor_kernel() {
  return krig::cuda_custom_kernel<ReleasedFunctor>("one", {{"scale", 1.0}}) +
         krig::cuda_custom_kernel<ReleasedFunctor>("other", {{"scale", 1.0}}, {0});
}
