// What suggest() must not suggest, and what it must refuse.

#include <gmock/gmock.h>

#include "support/cases.hpp"

namespace krig::test {
namespace {

using ::testing::AnyOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// The labels of four suggestions, for data with three labels.
std::pair<std::vector<double>, std::vector<std::string>> suggested_labels(const Vector& labels, Bounds range,
                                                                          std::vector<int> integers = {}) {
  Matrix x(15, 2);
  x << uniform(15, 1, 1), labels.replicate(5, 1);
  const Posterior posterior =
      GP(Kernel::parse("matern(lengthscale=1, dims=[0]) * categorical(lengthscale=0.5, dims=[1])"),
         GaussianLikelihood(0.01))
          .condition(x, wave(x.leftCols(1), 0.1));
  const Box box{Vector{{-1, range.lower}}, Vector{{1, range.upper}}, std::move(integers)};
  const Suggestion next = suggest(upper_confidence_bound(posterior, box, {.deviations = 10}), 4,
                                  {.raw_samples = 64, .starts = 2});
  return {{next.x.col(1).begin(), next.x.col(1).end()}, next.warnings};
}

TEST(SuggestedLabels, AreThoseOfTheDataOrComeWithAWarning) {
  const auto [sparse, quiet] = suggested_labels(Vector{{16, 32, 64}}, {16, 64});
  EXPECT_THAT(sparse, Each(AnyOf(16, 32, 64)));
  EXPECT_TRUE(quiet.empty());
  const auto [fractions, narrowed] = suggested_labels(Vector{{0.1, 0.25, 0.5}}, {0, 1});
  EXPECT_THAT(fractions, Each(AnyOf(0.1, 0.25, 0.5)));
  EXPECT_THAT(narrowed, ElementsAre(HasSubstr("only at the 3 labels")));
  const auto [from_zero, told] = suggested_labels(Vector{{0, 16, 64}}, {0, 64});
  EXPECT_THAT(from_zero, Each(AnyOf(0, 16, 64)));
  EXPECT_THAT(told, ElementsAre(HasSubstr("only at the 3 labels")));
  EXPECT_THAT(suggested_labels(Vector{{0, 1, 2}}, {0, 9}).first[0], Not(AnyOf(0, 1, 2)));
  const auto [codes, untried] = suggested_labels(Vector{{0, 1, 3}}, {0, 3});
  EXPECT_EQ(codes[0], 2);
  EXPECT_THAT(untried, ElementsAre(HasSubstr("the label 2, which the data do not")));
  const auto [asked, none] = suggested_labels(Vector{{16, 32, 64}}, {16, 64}, {1});
  EXPECT_THAT(asked[0], Not(AnyOf(16, 32, 64)));
  EXPECT_TRUE(none.empty());
}

// The best point is a corner that has been observed.
TEST(SuggestedPoints, NeverRepeatARowObservedWithoutNoise) {
  const Vector x{{0, 1, 2, 4}};
  const Posterior posterior = GP(rbf({30.0}), GaussianLikelihood(0.0)).condition(x, x);
  const Box line{Vector::Zero(1), Vector::Constant(1, 4)};
  const Box whole{line.lower, line.upper, {0}};
  for (const Box& box : {line, whole}) {
    for (const Acquisition& acquisition :
         {log_expected_improvement(posterior, box), upper_confidence_bound(posterior, box),
          thompson_sampling(posterior, box)})
      EXPECT_GT((x.array() - suggest(acquisition).x(0, 0)).abs().minCoeff(), 0);
  }
  EXPECT_FAILS(InvalidArgument, "observed without noise",
               suggest(upper_confidence_bound(posterior, whole), 2));
  const Posterior noisy = GP(rbf({30.0}), GaussianLikelihood(1e-6)).condition(x, x);
  EXPECT_EQ(suggest(upper_confidence_bound(noisy, whole)).x(0, 0), 4);
}

TEST(AbsurdCounts, AreRefusedBeforeTheWork) {
  const Matrix x = uniform(5, 1, 1);
  const Posterior posterior = GP(rbf({1.0}), GaussianLikelihood(0.1)).condition(x, x);
  EXPECT_FAILS(InvalidArgument, "from 1 to 4096",
               suggest(upper_confidence_bound(posterior, {Vector::Zero(1), Vector::Ones(1)}), 100000));
  EXPECT_FAILS(OutOfMemory, "paths", SamplePaths(posterior, 16000000, 0, 100000));
}

}  // namespace
}  // namespace krig::test
