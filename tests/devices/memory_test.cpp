#include <gmock/gmock.h>

#include <cmath>
#include <optional>

#include "devices/allocations.hpp"
#include "devices/scene.hpp"
#include "support/simulator.hpp"

namespace krig::test {
namespace {

using ::testing::HasSubstr;

// Runs work() with one allocation failing, and says whether it threw.
template <class F>
bool runs_out(Memory memory, long number, F work) {
  try {
    const FailingAllocation failing(memory, number);
    work();
    return false;
  } catch (const OutOfMemory& error) {
    EXPECT_THAT(error.what(), HasSubstr("; try "));
    EXPECT_TRUE(memory == Memory::host || error.bytes_needed() > 0) << error.what();
  } catch (const std::exception& error) {
    ADD_FAILURE() << "allocation " << number << " failed with " << error.what();
  }
  return true;
}

// On a GPU a failure can cost the cached inverse factor, and solves round differently.
double rounding_after_failure(Memory memory) {
  return memory == Memory::device ? tolerance(Precision::float64, 130) : 0;
}

// Each trial has a new posterior, so that what is made on first use fails too.
void fail_each_allocation(Memory memory, const Call& call, const Options& options, long& failures) {
  SCOPED_TRACE(call.name);
  const Results expected = call.on(Scene(9, options));
  const long blocks = live_blocks(memory);
  long number = 0;
  do {
    {
      const Scene scene(9, options);
      Results results;
      if (runs_out(memory, number, [&] { call.run(scene, results); })) results = call.on(scene);
      ASSERT_LE(results.distance_from(expected), rounding_after_failure(memory))
          << call << ", allocation " << number;
    }
    ASSERT_EQ(live_blocks(memory), blocks) << call << ", allocation " << number;
    ++number;
  } while (FailingAllocation::has_happened());
  failures += number - 1;
}

void fail_each_allocation(Memory memory, std::span<const Call> calls, const Options& options) {
  long failures = 0;
  for (const Call& call : calls) fail_each_allocation(memory, call, options, failures);
  EXPECT_GT(failures, 100);
}

void expect_a_failed_stream_to_be_unchanged(Memory memory, const Options& options) {
  const Scene s(9, options);
  const auto state = [&](const OnlinePosterior& stream) {
    Results results;
    const Prediction p = stream.predict(s.x_test);
    results.keep_all(p.mean, p.variance, stream.log_marginal_likelihood(), stream.snapshot().y());
    return results;
  };
  const std::function<void(OnlinePosterior&)> changes[] = {
      [&](OnlinePosterior& stream) { stream.add(s.x_new, s.y_new); },
      [&](OnlinePosterior& stream) { stream.add(s.x, s.y); },
      [](OnlinePosterior& stream) { stream.remove(3); }};
  for (const Index window : {0, 9}) {
    for (const auto& change : changes) {
      OnlinePosterior undisturbed(s.posterior, window);
      const Results before = state(undisturbed);
      change(undisturbed);
      const Results after = state(undisturbed);
      long number = 0;
      do {
        SCOPED_TRACE(::testing::Message()
                     << "window " << window << ", change " << &change - changes << ", allocation " << number);
        OnlinePosterior stream(s.posterior, window);
        if (runs_out(memory, number++, [&] { change(stream); })) {
          ASSERT_LE(state(stream).distance_from(before), rounding_after_failure(memory));
          change(stream);
        }
        ASSERT_LE(state(stream).distance_from(after), rounding_after_failure(memory));
      } while (FailingAllocation::has_happened());
    }
  }
}

const Options kOneThread{.device = Device::cpu(), .threads = 1};

TEST(HostMemory, EachAllocationMayFail) { fail_each_allocation(Memory::host, public_calls(), kOneThread); }

// Model files are left out: nlohmann-json leaks when an allocation fails, and allocates in its destructors.
TEST(HostMemory, EachAllocationOfTheOtherMethodsMayFail) {
  fail_each_allocation(Memory::host, other_calls().first(other_calls().size() - 1), kOneThread);
}

TEST(HostMemory, AStreamThatRunsOutIsUnchanged) {
  expect_a_failed_stream_to_be_unchanged(Memory::host, kOneThread);
}

TEST(CudaMemory, EachAllocationMayFail) {
  KRIG_SKIP_WITHOUT_GPU();
  fail_each_allocation(Memory::device, public_calls(), {.device = Device::cuda()});
}

TEST(CudaMemory, EachAllocationOfTheOtherMethodsMayFail) {
  KRIG_SKIP_WITHOUT_GPU();
  fail_each_allocation(Memory::device, other_calls(), {.device = Device::cuda()});
}

TEST(CudaMemory, AStreamThatRunsOutIsUnchanged) {
  KRIG_SKIP_WITHOUT_GPU();
  expect_a_failed_stream_to_be_unchanged(Memory::device, {.device = Device::cuda()});
}

// The first allocations include the pinned memory. That and the handles stay for the life of the process.
TEST(CudaMemory, StartingMayFailAndLeavesNoDeviceMemory) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  if (is_rerun()) {
    const Options on_gpu{.device = Device::cuda()};
    EXPECT_THAT([&] { Scene(9, on_gpu); },
                ::testing::ThrowsMessage<OutOfMemory>(HasSubstr("bytes are needed")));
    const Call& call = public_call("fantasy_batch");
    EXPECT_LE(call.on(Scene(9, on_gpu)).distance_from(call.on(Scene(9, kOneThread))),
              tolerance(Precision::float64, 130));
    return;
  }
  for (const char* number : {"1", "2", "3", "4"}) {
    EXPECT_THAT(rerun_with(std::string("GPUSIM_LEAKS=1 GPUSIM_FAIL_MALLOC=") + number),
                ::testing::AllOf(HasSubstr("leaked host allocation"), Not(HasSubstr("leaked device"))));
  }
}

TEST(CudaMemory, StaysFlatOverThousandsOfFantasies) {
  KRIG_SKIP_WITHOUT_GPU();
  const Scene s(9, {.device = Device::cuda()}, 1, 1);
  const auto fantasize = [&](int count) {
    for (int round = 0; round < count; ++round) s.posterior.fantasize(s.x_new, s.y_new).predict(s.x_test);
    return std::pair(live_blocks(Memory::device),
                     is_simulated() ? simulator_count("driver allocations:") : 0);
  };
  const auto warm = fantasize(2);
  EXPECT_EQ(fantasize(2000), warm);
}

class IdleMemory : public OnEveryBackend {};
KRIG_ON_EVERY_DEVICE(IdleMemory);

TEST_P(IdleMemory, IsGivenBackAndPosteriorsStayValid) {
  const Scene s(9, options());
  const Results before = public_call("predict").on(s);
  release_idle_memory();
  s.posterior.predict_joint(uniform(300, 3, 1));
  EXPECT_GE(release_idle_memory(), sizeof(double) * 300 * 300);
  EXPECT_EQ(release_idle_memory(), 0U);
  EXPECT_EQ(public_call("predict").on(s).distance_from(before), 0);
}

class TooLarge : public OnEveryBackend {};
KRIG_ON_EVERY_BACKEND(TooLarge);

TEST_P(TooLarge, IsRefusedBeforeTheWorkWithTheBytes) {
  constexpr Index kRows = 500000;
  const Scene s(9, options());
  const Results before = public_call("predict").on(s);
  const Matrix line = Vector::LinSpaced(kRows, 0, 1);
  const ExactGP gp(rbf({.lengthscale = 1.0}), GaussianLikelihood(0.1));
  Options dense = options();
  dense.solver = Solver::cholesky;
  const Posterior small = gp.condition(s.y, s.y, dense);
  dense.progress = [](const Progress&) { return false; };  // No work may be reported
  const auto refusal = ::testing::Throws<OutOfMemory>(::testing::AllOf(
      ::testing::Property(&OutOfMemory::bytes_needed, ::testing::Ge(4 * kRows * kRows)),
      ::testing::Property(&OutOfMemory::what,
                          ::testing::AllOf(HasSubstr("bytes are needed"), HasSubstr("; try ")))));
  const auto solves = [] { return is_simulated() ? simulator_count("library calls:") : 0; };
  const unsigned long solves_before = solves();
  EXPECT_THAT([&] { gp.condition(line, line, dense); }, refusal);
  EXPECT_THAT([&] { gp.fit(line, line, dense); }, refusal);
  EXPECT_THAT([&] { small.predict_joint(line); }, refusal);
  EXPECT_THAT([&] { small.update(line, line); }, refusal);
  EXPECT_THAT([&] { small.fantasize(line, line); }, refusal);
  EXPECT_THAT([&] { OnlinePosterior(small).add(line, line); }, refusal);
  EXPECT_EQ(solves(), solves_before);
  EXPECT_EQ(public_call("predict").on(s).distance_from(before), 0);
}

// Far-apart pairs of points make K block-diagonal, so each pair's answer is that of a posterior of two rows.
TEST(CudaMemory, MoreThanTwoBillionEntriesAreIndexedRightly) {
  KRIG_SKIP_WITHOUT_GPU();
  if (is_simulated()) GTEST_SKIP() << "this is 10^14 operations, too many for the simulator";
  if (system_info().gpus.front().memory < std::size_t{20} << 30)
    GTEST_SKIP() << "this needs 20 GB on the GPU";
  constexpr Index kPairs = 23200;
  Matrix x(2 * kPairs, 1);
  for (Index i = 0; i < x.rows(); ++i) x(i, 0) = static_cast<double>(i % kPairs * 64 + (i < kPairs ? 0 : 1));
  const Matrix y = uniform(x.rows(), 1, 1);
  const ExactGP gp(rbf({.lengthscale = 1.0}), GaussianLikelihood(0.1));
  const Posterior all = gp.condition(x, y, {.device = Device::cuda(), .solver = Solver::cholesky});
  for (const Index pair : {Index{0}, kPairs / 2, kPairs - 1}) {
    const Matrix own_x{{x(pair, 0)}, {x(pair + kPairs, 0)}};
    const Matrix own_y{{y(pair, 0)}, {y(pair + kPairs, 0)}};
    const Prediction actual = all.predict(own_x);
    const Prediction expected = gp.condition(own_x, own_y, kOneThread).predict(own_x);
    // Centring costs the digits of the inputs' range.
    const double allowed = tolerance(Precision::float64, 64 * kPairs);
    EXPECT_NEAR(actual.mean(1), expected.mean(1), allowed);
    EXPECT_NEAR(actual.variance(1), expected.variance(1), allowed);
  }
}

}  // namespace
}  // namespace krig::test
