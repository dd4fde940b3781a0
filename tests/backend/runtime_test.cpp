// Threads, fork, memory and the choice of a device.

#include <cblas.h>
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <regex>
#include <thread>

#include "backend/cpu/blas.hpp"
#include "backend/cpu/memory_pool.hpp"
#include "backend/oracle.hpp"
#include "backend/select.hpp"
#include "krig/errors.hpp"
#include "krig/info.hpp"
#include "krig/progress_scope.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

using detail::cpu_backend;
using detail::DeviceMatrix;
using detail::MemoryPool;
using ::testing::HasSubstr;

// Every operation in a chain, returning the results that depend on them all.
std::vector<HostMatrix> run_everything(Backend& backend, Real real, Size n) {
  const KernelCase& kernel = kernel_case("shared_features");
  const DeviceProgram program(backend, kernel);
  const DeviceMatrix x = uploaded(backend, real, kernel.features(n, 1).view());
  const DeviceMatrix ones = filled(backend, real, n, 1, 1);
  const DeviceMatrix factor(backend, real, n, n);
  const DeviceMatrix report(backend, Real::f64, detail::kReportRows, 1);
  backend.fill_lower(program, x, ones, factor);
  backend.cholesky(factor, ones, 0, report);
  const DeviceMatrix cross(backend, real, n, n);
  backend.fill(program, x, x, cross);
  backend.solve_triangular(factor, cross);
  backend.solve_triangular(factor.t(), cross.col_range(0, 1));
  const DeviceMatrix w = cloned(backend, factor);
  backend.rank_one_update(factor, ones, cross.col_range(1, 1), w);
  backend.invert_triangular(w);
  backend.multiply_triangular(w.t(), cross, factor);
  backend.gemm(1, w.t(), factor, 1, cross);

  const DeviceMatrix slots = filled(backend, Real::f64, kernel.slot_count, 1, 0);
  const DeviceMatrix points = filled(backend, Real::f64, n, kernel.feature_count, 0);
  const DeviceMatrix columns(backend, Real::f64, n, 5);
  const View thin = cross.col_range(0, 2);
  backend.contract_parameters(program, x, x, {cross, 1, thin, thin}, detail::Pairs::upper, slots);
  backend.contract_points(program, x, x, {cross}, points);
  backend.kernel_product(program, x, x, thin, columns.col_range(0, 2));
  backend.kernel_product(program, x, cloned(backend, x), thin, columns.col_range(2, 2));
  backend.column_dots(1, cross, cross, 0, columns.col_range(4, 1));
  std::vector<HostMatrix> results;
  for (const View& result : std::initializer_list<View>{report, slots, points, columns}) {
    download(backend, {{result, results.emplace_back(result.rows, result.cols).view()}});
  }
  return results;
}

TEST(Threads, TheirNumberChangesNoBit) {
  for (const Real real : {Real::f64, Real::f32}) {
    for (const Size n : {130, 600, 1100}) {
      const auto alone = run_everything(cpu_backend(1), real, n);
      for (const int threads : {2, 7}) {
        EXPECT_TRUE(run_everything(cpu_backend(threads), real, n) == alone)
            << threads << " threads, n = " << n;
      }
    }
  }
}

TEST(Threads, ConcurrentAndNestedCallersGetTheSameBits) {
  Backend& cpu = cpu_backend(3);
  const auto expected = run_everything(cpu, Real::f64, 280);
  std::atomic<int> matches = 0;
  const auto check = [&](Size) { matches += run_everything(cpu, Real::f64, 280) == expected ? 1 : 0; };
  {
    const std::jthread nested([&] { cpu.for_each(4, check); });
    const std::jthread plain([&] { cpu_backend(1).for_each(4, check); });
    cpu_backend(1).for_each(4, check);
  }
  EXPECT_EQ(matches, 12);
}

TEST(Threads, JobsRunSideBySideUpToTheCap) {
  cpu_backend(6).for_each(6, [](Size) {});  // More workers exist than are wanted below
  for (const int cap : {1, 3}) {
    std::atomic<int> running = 0;
    std::atomic<int> most = 0;
    cpu_backend(cap).for_each(12, [&](Size) {
      const int now = ++running;
      for (int seen = most; seen < now && !most.compare_exchange_weak(seen, now);) {
      }
      for (int waited = 0; waited < 2 || (most < cap && waited < 2000); ++waited) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      --running;
    });
    EXPECT_EQ(most, cap);
  }
}

TEST(Threads, TheFirstJobsExceptionIsRethrown) {
  for (int trial = 0; trial < 20; ++trial) {
    EXPECT_THAT(
        [] {
          cpu_backend(4).for_each(50, [](Size job) {
            if (job == 7) std::this_thread::sleep_for(std::chrono::microseconds(300));
            if (job >= 7) throw InvalidArgument("job " + std::to_string(job));
          });
        },
        ::testing::ThrowsMessage<InvalidArgument>(::testing::StrEq("job 7")));
  }
}

TEST(Threads, ACancellationThatIsDueComesBeforeAnyJob) {
  std::atomic<int> jobs_run = 0;
  const ProgressScope scope([](const Progress&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // Time for a worker to start, if it can
    return false;
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(60));  // Until a report is due
  EXPECT_THROW(cpu_backend(4).for_each(4, [&](Size) { ++jobs_run; }), Cancelled);
  EXPECT_EQ(jobs_run, 0);
}

TEST(Threads, OpenBlasGetsItsSettingBack) {
  const int original = openblas_get_num_threads();
  openblas_set_num_threads(2);
  {
    const detail::SerialBlas outer;
    std::jthread([] { const detail::SerialBlas inner; }).join();
    EXPECT_EQ(openblas_get_num_threads(), 1);
  }
  EXPECT_EQ(openblas_get_num_threads(), 2);
  openblas_set_num_threads(original);
}

// Whether `work` returns true in a forked child, which an alarm ends if it hangs.
bool succeeds_in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(Fork, AChildWorksWhileTheParentIsBusy) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "the sanitizers' own locks are not safe across a fork with threads";
#endif
  Backend& cpu = cpu_backend(3);
  const auto expected = run_everything(cpu, Real::f64, 280);
  const auto agrees = [&] { return run_everything(cpu, Real::f64, 280) == expected; };
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(agrees());
  });
  for (int trial = 0; trial < 8; ++trial) {
    EXPECT_TRUE(succeeds_in_child([&] { return agrees() && succeeds_in_child(agrees); }));
  }
}

TEST(Fork, CudaIsRefusedInAChild) {
  KRIG_SKIP_WITHOUT_GPU();
  detail::cuda_backend();
  EXPECT_TRUE(succeeds_in_child([] {
    const detail::BackendChoice choice = detail::select_backend(Device::automatic(), 0, 100000);
    return choice.backend == &cpu_backend() && choice.reason.find("forked") != std::string::npos;
  }));
}

TEST(Memory, TooMuchIsRefusedBeforeAnyWork) {
  Backend& cpu = cpu_backend();
  const std::size_t in_use = MemoryPool::instance().statistics().in_use;
  EXPECT_LE(cpu.available_memory(), cpu.total_memory());
  for (const std::size_t bytes : {cpu.total_memory(), cpu.total_memory() + 1, ~std::size_t{0}}) {
    const DeviceMatrix held(cpu, Real::f64, 100);
    EXPECT_THAT([&] { cpu.allocate(bytes); },
                ::testing::Throws<OutOfMemory>(::testing::Property(&OutOfMemory::bytes_needed, bytes)));
  }
  EXPECT_THROW(DeviceMatrix(cpu, Real::f64, Size{1} << 40, Size{1} << 40), OutOfMemory);
  EXPECT_EQ(MemoryPool::instance().statistics().in_use, in_use);
}

TEST(Memory, BlocksAreAlignedAndApart) {
  Backend& cpu = cpu_backend();
  std::vector<std::string_view> blocks;
  for (std::size_t bytes = 0; bytes < 200000; bytes += 1 + bytes / 9) {
    auto* block = static_cast<char*>(cpu.allocate(bytes));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % 64, 0);
    std::fill_n(block, bytes, static_cast<char>(bytes));
    blocks.emplace_back(block, bytes);
  }
  for (const std::string_view block : blocks) {
    EXPECT_EQ(block.find_first_not_of(static_cast<char>(block.size())), std::string_view::npos);
    cpu.release(const_cast<char*>(block.data()), block.size());
  }
}

TEST(Memory, WarmWorkTakesNothingFromTheSystem) {
  run_everything(cpu_backend(1), Real::f32, 300);
  const MemoryPool::Statistics warm = MemoryPool::instance().statistics();
  run_everything(cpu_backend(1), Real::f32, 300);
  EXPECT_EQ(MemoryPool::instance().statistics().system_allocations, warm.system_allocations);
  EXPECT_EQ(MemoryPool::instance().statistics().in_use, warm.in_use);
}

TEST(Memory, TheIdlePoolIsBounded) {
  MemoryPool& pool = MemoryPool::instance();
  const std::size_t bytes = pool.idle_limit() / 3;
  std::vector<void*> blocks(4);
  for (void*& block : blocks) block = pool.allocate(bytes);
  for (void* block : blocks) pool.release(block, bytes);
  EXPECT_GE(pool.statistics().idle, bytes);
  EXPECT_LE(pool.statistics().idle, pool.idle_limit());
  pool.release(pool.allocate(4 * bytes), 4 * bytes);
  EXPECT_LE(pool.statistics().idle, pool.idle_limit());
}

// Columns 2³² entries apart, in address space that is reserved but not backed.
TEST(Memory, OffsetsBeyond32BitsAreRight) {
  constexpr Size kOrder = 70;
  constexpr Size kStride = Size{1} << 26;
  constexpr std::size_t kBytes = kOrder * kStride * sizeof(float);
  void* space =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (space == MAP_FAILED) GTEST_SKIP() << "this system does not overcommit address space";
  Backend& cpu = cpu_backend();
  const KernelCase& kernel = kernel_case("matern52");
  const DeviceProgram program(cpu, kernel);
  const Padded x(cpu, Real::f32, kernel.features(kOrder, 1));
  const Padded ones(cpu, Real::f32, HostMatrix(kOrder, 1, 1));
  const auto step = [&](const View& storage) {
    const View w = storage.row_range(0, kOrder);
    const View inverse = storage.row_range(kOrder, kOrder);
    const Padded out(cpu, Real::f64, HostMatrix(kernel.slot_count, 2));
    cpu.fill_lower(program, x, ones, w);
    cpu.cholesky(w, ones, 0, out.block(0, 1, detail::kReportRows, 1));
    cpu.invert_triangular(w);
    cpu.gemm(1, w.t(), w, 0, inverse);
    cpu.solve_triangular(w.t(), inverse);
    cpu.combine(1, w.t(), inverse, 1, inverse);
    cpu.contract_parameters(program, x, x, {inverse}, detail::Pairs::upper, out.col_range(0, 1));
    return out.read();
  };
  const HostMatrix near = step(DeviceMatrix(cpu, Real::f32, 2 * kOrder, kOrder));
  const HostMatrix far = step({space, Real::f32, 2 * kOrder, kOrder, kStride});
  for (std::size_t k = 0; k < near.values.size(); ++k) {
    EXPECT_NEAR(far.values[k], near.values[k], 1e-5 * std::abs(near.values[k]));
  }
  munmap(space, kBytes);
}

TEST(Selection, SmallAutomaticProblemsStayOnTheCpu) {
  const auto plugin_is_loaded = [] { return dlopen("libkrig_cuda.so", RTLD_NOW | RTLD_NOLOAD) != nullptr; };
  const bool was_loaded = plugin_is_loaded();
  const detail::BackendChoice choice = detail::select_backend(Device::automatic(), 2, 100);
  EXPECT_EQ(choice.backend, &cpu_backend(2));
  EXPECT_THAT(choice.reason, HasSubstr("too small"));
  EXPECT_EQ(plugin_is_loaded(), was_loaded);
  EXPECT_EQ(detail::select_backend(Device::cpu(), 0, 1000000).backend, &cpu_backend());
  EXPECT_EQ(detail::select_backend(Device::cpu(), 1 << 30, 1).reason, "");
}

TEST(Selection, OnlyAutomaticFallsBack) {
  EXPECT_THROW(detail::select_backend(Device::cuda(4096), 0, 10), DeviceError);
  const detail::BackendChoice choice = detail::select_backend(Device::automatic(), 0, 100000);
  EXPECT_EQ(choice.backend->device(), why_no_gpu().empty() ? Device::cuda() : Device::cpu());
  EXPECT_NE(choice.reason, "");
}

TEST(Selection, NegativeThreadsAreRefusedOnAnyDevice) {
  for (const Device device : {Device::automatic(), Device::cpu(), Device::cuda()}) {
    EXPECT_THAT([&] { detail::select_backend(device, -1, 10); },
                ::testing::ThrowsMessage<InvalidArgument>(HasSubstr("threads")));
  }
}

TEST(SystemInfo, RevealsTheBlasKernels) {
  const SystemInfo info = system_info();
  EXPECT_THAT(info.version, ::testing::MatchesRegex("[0-9]+\\.[0-9]+\\.[0-9]+"));
  EXPECT_THAT(info.blas, HasSubstr(openblas_get_corename()));
  EXPECT_NE(info.gpus.empty(), info.cuda_problem.empty());
  EXPECT_THAT(detail::blas::kernel_warning("Prescott", "AVX-512"), HasSubstr("OPENBLAS_CORETYPE=SkylakeX"));
  EXPECT_THAT(detail::blas::kernel_warning("Sandybridge", "AVX2"), HasSubstr("OPENBLAS_CORETYPE=Haswell"));
  EXPECT_EQ(detail::blas::kernel_warning("Zen", "AVX2"), "");
  EXPECT_EQ(detail::blas::kernel_warning("Cooperlake", "AVX-512"), "");
}

std::string imported_symbols(const std::filesystem::path& library) {
  const std::string command = "nm --dynamic --undefined-only '" + library.string() + "'";
  FILE* output = popen(command.c_str(), "r");
  std::string text;
  for (int c = 0; output != nullptr && (c = std::fgetc(output)) != EOF;) text += static_cast<char>(c);
  EXPECT_TRUE(output != nullptr && pclose(output) == 0) << command;
  return text;
}

TEST(Libraries, ImportNoGer) {
  const std::regex ger(R"(\b(cblas_|cublas)?[sdcz]ger[uc]?(_\w*|64_)?\b)", std::regex::icase);
  for (const char* name : {"dger_", "cblas_sger", "cublasSger_v2", "cublasDger_v2_64@libcublas.so.12"}) {
    ASSERT_TRUE(std::regex_search(name, ger)) << name;
  }
  const auto build = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  ASSERT_TRUE(std::filesystem::exists(build / "libkrig.so")) << "build the target krig first";
  for (const char* name : {"libkrig.so", "libkrig_cuda.so"}) {
    if (!std::filesystem::exists(build / name)) continue;
    const std::string symbols = imported_symbols(build / name);
    EXPECT_THAT(symbols, HasSubstr("gemm")) << name;
    std::smatch found;
    EXPECT_FALSE(std::regex_search(symbols, found, ger)) << name << " imports " << found.str();
  }
}

}  // namespace
}  // namespace krig::test
