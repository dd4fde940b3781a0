// What decides the speed of small problems on a GPU, as the simulator counts it. docs/gpu.md has the table.

#include <functional>
#include <iostream>

#include "devices/scene.hpp"
#include "support/simulator.hpp"

namespace krig::test {
namespace {

struct Overhead {
  static Overhead so_far() {
    return {simulator_count("launches:"),         simulator_count("library calls:"),
            simulator_count("copies:"),           simulator_count("bytes copied:"),
            simulator_count("synchronisations:"), simulator_count("driver allocations:")};
  }
  Overhead since(const Overhead& start) const {
    return {launches - start.launches, library_calls - start.library_calls,
            copies - start.copies,     bytes - start.bytes,
            waits - start.waits,       allocations - start.allocations};
  }
  unsigned long commands() const { return launches + library_calls + copies; }

  unsigned long launches;
  unsigned long library_calls;
  unsigned long copies;
  unsigned long bytes;
  unsigned long waits;
  unsigned long allocations;
};

Overhead warm_overhead(const std::function<void()>& work) {
  work();
  work();
  const Overhead start = Overhead::so_far();
  work();
  return Overhead::so_far().since(start);
}

// Between the reports of a fit's second and third evaluations.
Overhead step_overhead(const Scene& s) {
  std::vector<Overhead> marks;
  Options options = s.options;
  options.progress = [&](const Progress&) {
    marks.push_back(Overhead::so_far());
    return marks.size() < 3;
  };
  EXPECT_THROW(s.gp.fit(s.x, s.y, options, {.restarts = false}), Cancelled);
  return marks.at(2).since(marks.at(1));
}

Overhead batch_overhead(const Scene& s) {
  FantasyWeights weights = s.weights;
  weights.by_x_test = false;
  return warm_overhead([&] { s.posterior.fantasize(s.candidates).gradient(s.x_test, weights); });
}

struct Budget {
  Index rows;
  unsigned long step, prediction, fantasy, batch, addition, slide;
};

class CudaOverhead : public ::testing::TestWithParam<Budget> {};

TEST_P(CudaOverhead, StaysWithinItsBudget) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  const Budget budget = GetParam();
  const Scene s(budget.rows, {.device = Device::cuda()}, 32, 128);
  const auto check = [&](const char* name, const Overhead& cost, unsigned long commands,
                         unsigned long calls) {
    std::cout << name << ", n = " << budget.rows << ": " << cost.launches << " launches, "
              << cost.library_calls << " library calls, " << cost.copies << " copies of " << cost.bytes
              << " bytes\n";
    EXPECT_LE(cost.commands(), commands) << name;
    EXPECT_EQ(cost.waits, calls) << name;
    EXPECT_EQ(cost.allocations, 0U) << name;
    // Results are all that is large enough for a copy, and only a batch has that many.
    EXPECT_LE(cost.bytes,
              std::string_view(name) == "fantasy batch" ? 2 * sizeof(double) * s.weights.mean.size() : 0)
        << name;
  };
  check("step", step_overhead(s), budget.step, 1);
  check("prediction", warm_overhead([&] { s.posterior.predict(s.x_new); }), budget.prediction, 1);
  check("fantasy", warm_overhead([&] { s.posterior.fantasize(s.x_new, s.y_new).predict(s.x_test); }),
        budget.fantasy, 2);
  check("fantasy batch", batch_overhead(s), budget.batch, 2);
  OnlinePosterior growing(s.posterior);
  growing.predict(s.x_test);  // Leaves the pool room for vectors that are a row longer each time
  check("stream update", warm_overhead([&] { growing.add(s.x_new, s.y_new); }), budget.addition, 1);
  OnlinePosterior sliding(s.posterior, budget.rows);
  check("sliding update", warm_overhead([&] { sliding.add(s.x_new, s.y_new); }), budget.slide, 1);
}

INSTANTIATE_TEST_SUITE_P(, CudaOverhead,
                         ::testing::Values(Budget{128, 9, 3, 11, 28, 8, 12},
                                           Budget{512, 20, 4, 14, 29, 8, 12}),
                         [](const auto& test) { return std::to_string(test.param.rows); });

// The benchmark's shape.
TEST(CudaBatches, TakeAtMostThirtyCommandsOnALargePosterior) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  Scene s(2048, {.device = Device::cuda()}, 32, 128);
  s.posterior.predict_with_gradient(s.x_new);  // Makes L⁻¹ and α, once
  const FantasyWeights weights{
      .mean = uniform(32 * 128, 16, 1), .variance = s.weights.variance, .by_x_test = false};
  s.candidates.base_samples = uniform(4, 16, 2);
  const Overhead start = Overhead::so_far();
  s.posterior.fantasize(s.candidates).gradient(s.x_test, weights);
  EXPECT_LE(Overhead::so_far().since(start).commands(), 30U);
}

// Few sets share launches among their small steps. With many sets every step has its own, and no more.
TEST(CudaBatches, HaveNoLoopOverTheSets) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  const auto commands = [](Index sets) {
    const Scene s(9, {.device = Device::cuda()}, sets, 4);
    s.posterior.predict(s.x_test);
    const Overhead start = Overhead::so_far();
    s.posterior.fantasize(s.candidates).gradient(s.x_test, s.weights);
    return Overhead::so_far().since(start).commands();
  };
  const unsigned long most = commands(2100);
  EXPECT_LE(most, 77U);
  EXPECT_EQ(commands(1100), most);
  for (const Index sets : {1, 32}) EXPECT_LE(commands(sets), most) << sets;
}

}  // namespace
}  // namespace krig::test
