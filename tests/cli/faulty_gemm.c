// Preloaded in front of cuBLAS, this makes every float64 GEMM wrong by one part in a million.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

typedef int Gemm(void* handle, int a_operation, int b_operation, int64_t m, int64_t n, int64_t k,
                 const double* alpha, const double* a, int64_t lda, const double* b, int64_t ldb,
                 const double* beta, double* c, int64_t ldc);

int cublasDgemm_v2_64(void* handle, int a_operation, int b_operation, int64_t m, int64_t n, int64_t k,
                      const double* alpha, const double* a, int64_t lda, const double* b, int64_t ldb,
                      const double* beta, double* c, int64_t ldc) {
  Gemm* right = (Gemm*)dlsym(RTLD_NEXT, "cublasDgemm_v2_64");
  const double wrong = *alpha * (1 + 1e-6);
  return right(handle, a_operation, b_operation, m, n, k, &wrong, a, lda, b, ldb, beta, c, ldc);
}
