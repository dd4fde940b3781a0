#include "kernels.hpp"
#include "krig/custom_kernel.cuh"

namespace {

struct Cauchy {
  template <class T>
  KRIG_ANY_DEVICE T operator()(krig::Numbers<T> a, krig::Numbers<T> b, krig::Numbers<T> parameters) const {
    T square = 0;
    for (int i = 0; i < a.size(); ++i) square += (a[i] - b[i]) * (a[i] - b[i]);
    return 1 / (1 + square / pow(parameters[0], 2.0));
  }
};

struct Indefinite {
  template <class T>
  KRIG_ANY_DEVICE T operator()(krig::Numbers<T> a, krig::Numbers<T> b, krig::Numbers<T>) const {
    const T value = exp(-(a[0] - b[0]) * (a[0] - b[0]));
    return a[0] > 5 && b[0] > 5 ? -value : value;
  }
};

}  // namespace

krig::Kernel krig::test::gpu_cauchy(double lengthscale) {
  return krig::cuda_custom_kernel<Cauchy>("gpu_cauchy", {{"lengthscale", lengthscale}});
}

krig::Kernel krig::test::gpu_indefinite() {
  return krig::cuda_custom_kernel<Indefinite>("gpu_indefinite", {});
}
