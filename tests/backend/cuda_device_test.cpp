// Opening a GPU, and the limits of its memory, grids and indices.

#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cmath>
#include <filesystem>
#include <memory>
#include <thread>

#include "backend/cuda_support.hpp"
#include "krig/errors.hpp"
#include "krig/info.hpp"

namespace krig::test {
namespace {

using detail::cuda_backend;
using detail::DeviceMatrix;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Every operation that takes a matrix, on `storage`, which is 2n × n.
HostMatrix work_in(Backend& backend, const View& storage) {
  const Size n = storage.cols;
  const KernelCase& kernel = kernel_case("matern52");
  const DeviceProgram program(backend, kernel);
  const Padded x(backend, storage.real, kernel.features(n, 1));
  const Padded ones(backend, storage.real, HostMatrix(n, 1, 1));
  const Padded out(backend, Real::f64, HostMatrix(n, 3 + kernel.feature_count));
  const View l = storage.row_range(0, n);
  const View other = storage.row_range(n, n);
  backend.upload(HostMatrix(n, n).view(), other);
  backend.fill_lower(program, x, ones, l);
  backend.cholesky(l, ones, 0, out.block(0, 0, detail::kReportRows, 1));
  backend.rank_one_update(l, detail::product(backend, l, ones), ones, other);
  backend.invert_triangular(l);
  backend.gemm(1, l.t(), l, 1, other);
  backend.solve_triangular(l.block(n - 8, n - 8, 8, 8), other.row_range(0, 8));
  backend.solve_triangular(l.t(), other);
  backend.combine(1, l.t(), other, 1, other);
  backend.column_dots(1, l, other, 0, out.col_range(1, 1));
  backend.contract_parameters(program, x, x, {other}, detail::Pairs::upper,
                              out.block(0, 2, kernel.slot_count, 1));
  backend.kernel_product(program, x, x, other, l);
  backend.contract_points(program, x, x, {l}, out.col_range(3, kernel.feature_count));
  HostMatrix result = out.read();
  result.cols += n;
  result.values.resize(n * result.cols);
  detail::download(backend, {{l, result.view().col_range(out.cols, n)}});
  return result;
}

bool matches_the_cpu(Backend& gpu, const View& storage) {
  Backend& cpu = detail::cpu_backend();
  const auto result =
      agree(work_in(gpu, storage), work_in(cpu, DeviceMatrix(cpu, storage.real, storage.rows, storage.cols)),
            tolerance(storage.real == Real::f32 ? Precision::float32 : Precision::float64,
                      static_cast<double>(storage.cols)));
  EXPECT_TRUE(result);
  return result;
}

// The setting that loads stand_in/driver.c ahead of the simulator.
std::string with_stand_in() {
  const auto folder = std::filesystem::canonical("/proc/self/exe").parent_path();
  return "LD_PRELOAD=\"" + (folder / "stand_in/libcuda.so.1").string() + " $LD_PRELOAD\"";
}

TEST(CudaDevice, AnUnbuiltArchitectureIsNamedWithTheRemedy) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_ARCH=50");
  const SystemInfo info = system_info();
  const auto names_the_remedy =
      ::testing::AllOf(HasSubstr("architecture 50"), HasSubstr(info.cuda_architectures),
                       HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=50"));
  ASSERT_EQ(info.gpus.size(), 1U);
  EXPECT_THAT(info.cuda_architectures, HasSubstr("PTX"));
  EXPECT_THAT(info.gpus[0].problem, names_the_remedy);
  EXPECT_THAT([] { detail::select_backend(Device::cuda(), 0, 1); },
              ThrowsMessage<DeviceError>(names_the_remedy));
  const detail::BackendChoice choice = detail::select_backend(Device::automatic(), 0, 100000);
  EXPECT_EQ(choice.backend->device(), Device::cpu());
  EXPECT_THAT(choice.reason, names_the_remedy);
}

TEST(CudaDevice, ANewerArchitectureRunsThePtx) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_ARCH=150");
  EXPECT_TRUE(matches_the_cpu(cuda_backend(), DeviceMatrix(cuda_backend(), Real::f64, 40, 20)));
}

TEST(CudaDevice, HavingNoneIsExplained) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_DEVICES=0");
  EXPECT_THAT(system_info().cuda_problem, HasSubstr("no CUDA GPU"));
  EXPECT_THAT([] { cuda_backend(); }, ThrowsMessage<DeviceError>(HasSubstr("no CUDA GPU")));
  EXPECT_THAT(detail::select_backend(Device::automatic(), 0, 100000).reason, HasSubstr("no CUDA GPU"));
}

TEST(CudaDevice, TwoWorkSideBySideAndTheCallersStaysCurrent) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_DEVICES=2");
  EXPECT_THAT([] { cuda_backend(2); }, ThrowsMessage<DeviceError>(HasSubstr("the last one is cuda:1")));
  const auto use = [](int index) {
    ASSERT_EQ(call_runtime("cudaSetDevice", 1 - index), 0);
    Backend& gpu = cuda_backend(index);
    EXPECT_EQ(gpu.device(), Device::cuda(index));
    EXPECT_TRUE(matches_the_cpu(gpu, DeviceMatrix(gpu, Real::f64, 260, 130)));
    int current = -1;
    call_runtime("cudaGetDevice", &current);
    EXPECT_EQ(current, 1 - index);
  };
  const std::jthread second(use, 1);
  use(0);
}

// The stand-in notes which GPUs get a context, whether through the driver or through cudaSetDevice.
TEST(CudaDevice, UsingOneStartsNoOther) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_DEVICES=3 " + with_stand_in());
  const auto use = [](int expected) {
    Backend& gpu = cuda_backend(1);
    EXPECT_TRUE(matches_the_cpu(gpu, DeviceMatrix(gpu, Real::f64, 40, 20)));
    EXPECT_THROW(gpu.allocate(gpu.total_memory() + 1), OutOfMemory);
    int current = -1;
    call_runtime("cudaGetDevice", &current);
    EXPECT_EQ(current, expected);
    EXPECT_EQ(call_runtime("stand_in_pushed_contexts"), 0);
  };
  EXPECT_EQ(system_info().gpus.size(), 3U);
  use(0);
  std::jthread(use, 0).join();
  EXPECT_EQ(call_runtime("stand_in_started_devices"), 0b010);
  ASSERT_EQ(call_runtime("cudaSetDevice", 2), 0);
  use(2);
  EXPECT_EQ(call_runtime("stand_in_started_devices"), 0b110);
}

TEST(CudaLimits, TheEigensolversLimitIsNamed) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with(with_stand_in());
  Backend& gpu = cuda_backend();
  const auto decompose = [&](Size n) {
    gpu.symmetric_eigen(detail::filled(gpu, Real::f64, n, n, 1), DeviceMatrix(gpu, Real::f64, n));
  };
  EXPECT_THAT([&] { decompose(100); },
              ThrowsMessage<Unsupported>(HasSubstr("at most 37 rows, and this matrix has 100")));
  EXPECT_NO_THROW(decompose(37));
}

TEST(CudaDevice, TheCallersLastErrorIsNeitherTakenNorAddedTo) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  Backend& gpu = cuda_backend();
  const int callers = call_runtime("cudaSetDevice", -1);
  ASSERT_NE(callers, 0);
  EXPECT_TRUE(matches_the_cpu(gpu, DeviceMatrix(gpu, Real::f64, 40, 20)));
  EXPECT_EQ(call_runtime("cudaGetLastError"), callers);
  const DeviceMatrix held(gpu, Real::f64, 1);
  EXPECT_THROW(gpu.allocate(gpu.total_memory()), OutOfMemory);
  EXPECT_EQ(call_runtime("cudaGetLastError"), 0);
}

TEST(CudaDevice, AUsersWorkJoinsTheStreamAndIsChecked) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  Backend& gpu = cuda_backend();
  const DeviceMatrix x = detail::filled(gpu, Real::f64, 2, 1, 5);
  gpu.with_stream([&](void* stream) {
    call_runtime("cudaMemsetAsync", x.data, 0, sizeof(double), stream);
    detail::add(gpu, 1, {}, x);
  });
  HostMatrix result(2, 1);
  detail::download(gpu, {{x, result.view()}});
  EXPECT_THAT(result.values, ::testing::ElementsAre(1, 6));
  EXPECT_THAT([&] { gpu.with_stream([](void*) { call_runtime("cudaSetDevice", -1); }); },
              ThrowsMessage<DeviceError>(HasSubstr("a user's kernel")));
}

TEST(CudaDevice, AFaultIsATypedError) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (!is_rerun()) return (void)rerun_with("GPUSIM_ABORT=0");
  Backend& gpu = cuda_backend();
  const DeviceMatrix x(gpu, Real::f64, 4);
  const auto overrun = [&] {
    detail::set(gpu, x.row_range(0, 400), 1);
    detail::download(gpu, {{x, HostMatrix(4, 1).view()}});
  };
  EXPECT_THAT(overrun, ThrowsMessage<DeviceError>(HasSubstr("cudaErrorIllegalAddress")));
}

TEST(CudaLimits, TooMuchMemoryIsATypedErrorWithTheBytes) {
  KRIG_SKIP_WITHOUT_GPU();
  Backend& gpu = cuda_backend();
  const DeviceMatrix held(gpu, Real::f64, 40, 20);
  EXPECT_LT(gpu.available_memory(), gpu.total_memory());
  for (const std::size_t bytes : {gpu.total_memory(), gpu.total_memory() + 1, ~std::size_t{0}}) {
    EXPECT_THAT([&] { gpu.allocate(bytes); },
                ::testing::Throws<OutOfMemory>(::testing::Property(&OutOfMemory::bytes_needed, bytes)));
  }
  EXPECT_TRUE(matches_the_cpu(gpu, held));
}

TEST(CudaLimits, BatchesOutnumberAGridsSide) {
  KRIG_SKIP_WITHOUT_GPU();
  constexpr Size kItems = 66000;
  const KernelCase& kernel = kernel_case("one_feature");
  const auto work = [&](Backend& backend) {
    const DeviceProgram program(backend, kernel);
    const DeviceMatrix x = detail::uploaded(backend, Real::f64, random_matrix(1, kItems, 1).view());
    const DeviceMatrix k(backend, Real::f64, 1, kItems);
    const DeviceMatrix out = detail::filled(backend, Real::f64, detail::kReportRows + 2, kItems, 1);
    const View points = x.split_cols(kItems);
    const View items = k.split_cols(kItems);
    const View solved = out.row_range(detail::kReportRows, 1).split_cols(kItems);
    backend.fill(program, points, points.repeated(kItems), items);
    backend.cholesky(items, x, 0, out.row_range(0, detail::kReportRows));
    backend.solve_triangular(items, solved);
    backend.gemm(1, items, points, 1, solved);
    backend.combine(1, solved, points, 1, solved);
    backend.contract_points(program, points.repeated(kItems), points, {solved},
                            out.row_range(detail::kReportRows + 1, 1).split_cols(kItems));
    HostMatrix result(out.rows, kItems);
    detail::download(backend, {{out, result.view()}});
    return result;
  };
  EXPECT_TRUE(agree(work(cuda_backend()), work(detail::cpu_backend()), tolerance(Precision::float64)));
}

// The simulator fills all that it allocates, so it gets untouched host pages, which it takes as pinned.
std::shared_ptr<void> sparse_memory(Backend& gpu, std::size_t bytes) {
  if (!is_simulated())
    return {gpu.allocate(bytes), [&gpu, bytes](void* memory) { gpu.release(memory, bytes); }};
  void* pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  EXPECT_EQ(call_runtime("cudaHostRegister", pages, bytes, 0U), 0);
  return {pages, [bytes](void* memory) {
            call_runtime("cudaHostUnregister", memory);
            munmap(memory, bytes);
          }};
}

// A small matrix whose columns are so far apart that the last ones start beyond entry 2³¹.
TEST(CudaLimits, OffsetsOutgrow32Bits) {
  KRIG_SKIP_WITHOUT_GPU();
  constexpr Size kOrder = 130;
  constexpr Size kStep = (Size{1} << 24) + 64;
  constexpr Size kLongColumn = 2100;
  constexpr std::size_t kBytes = ((kOrder - 1) * kStep + kLongColumn) * sizeof(float);
  Backend& gpu = cuda_backend();
  if (!is_simulated() && gpu.available_memory() < kBytes + (1U << 30)) {
    GTEST_SKIP() << "this needs 10 GB on the GPU";
  }
  const std::shared_ptr<void> space = sparse_memory(gpu, kBytes);
  if (space == nullptr) GTEST_SKIP() << "this system does not overcommit address space";
  EXPECT_TRUE(matches_the_cpu(gpu, {space.get(), Real::f32, 2 * kOrder, kOrder, kStep}));
  // The one-block kernels, and copies whose pitch is too large for a single call.
  EXPECT_TRUE(matches_the_cpu(gpu, {space.get(), Real::f32, 66, 33, 4 * kStep}));
  const View pair{space.get(), Real::f32, kLongColumn, 2, (kOrder - 1) * kStep};
  HostMatrix back(kLongColumn, 2);
  gpu.upload(random_matrix(kLongColumn, 2, 1).view(), pair);
  detail::download(gpu, {{pair, back.view()}});
  EXPECT_EQ(back, random_matrix(kLongColumn, 2, 1));
}

}  // namespace
}  // namespace krig::test
