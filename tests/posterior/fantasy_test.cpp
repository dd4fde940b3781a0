// A fantasy equals a refit, and its gradients equal finite differences.

#include "support/devices.hpp"
#include "support/models.hpp"

namespace krig::test {
namespace {

struct FantasySizes {
  Index n, q, s, b, m;
};
// Each size is 1 once, and once all are.
constexpr FantasySizes kFantasySizes[] = {{9, 2, 3, 2, 3}, {1, 2, 2, 3, 2}, {7, 1, 2, 2, 2}, {7, 3, 1, 2, 2},
                                          {7, 2, 2, 1, 2}, {7, 2, 2, 2, 1}, {1, 1, 1, 1, 1}};
constexpr TestPoints kLayouts[] = {TestPoints::shared, TestPoints::per_set, TestPoints::per_sample};

struct FantasyTrial {
  FantasyTrial(Model own, FantasySizes given, TestPoints own_layout, bool is_drawn,
               const Options& own_options)
      : model(std::move(own)),
        size(given),
        layout(own_layout),
        options(own_options),
        x(model.points(size.n, 1)),
        parent(model.gp.condition(x, wave(x, 0.1), options)),
        candidates{.x_new = model.points(size.b * size.q, 2), .sets = size.b},
        groups(size.b * (layout == TestPoints::per_sample ? size.s : 1)),
        x_test(model.points((layout == TestPoints::shared ? 1 : groups) * size.m, 3)) {
    (is_drawn ? candidates.base_samples : candidates.y_samples) = normal(size.b * size.q, size.s, 4);
  }

  void expect_refit(double allowed) const {
    const Fantasy fantasy = parent.fantasize(candidates);
    const FantasyPrediction marginals = fantasy.predict(x_test, layout);
    const FantasyJointPrediction joint = fantasy.predict_joint(x_test, layout);
    const Options exact{.device = Device::cpu()};
    for (Index i = 0; i < size.b * size.s; ++i) {
      const Index set = i / size.s;
      const Index sample = i % size.s;
      const Index first = (layout == TestPoints::per_sample ? i : set) * size.m;
      const Index column = layout == TestPoints::per_sample ? 0 : sample;
      const Matrix points = x_test.middleRows(layout == TestPoints::shared ? 0 : first, size.m);
      const Gaussian want =
          model.gp
              .condition(above(x, candidates.x_new.middleRows(set * size.q, size.q)),
                         above(parent.y(), fantasy.y_samples().block(set * size.q, sample, size.q, 1)), exact)
              .predict_joint(points);
      const Prediction moments{want.mean(), want.variance()};
      EXPECT_TRUE(
          near({marginals.mean.col(column).segment(first, size.m), marginals.variance.segment(first, size.m)},
               moments, allowed));
      EXPECT_TRUE(near(joint.covariance.middleRows(first, size.m), want.covariance(), allowed));
      if (i == size.b * size.s - 1)
        EXPECT_TRUE(near(fantasy.to_posterior(sample, set).predict(points), moments, allowed));
    }
  }

  FantasyWeights weights(bool are_equal) const {
    const auto own = [&](Index rows, Index cols, unsigned seed) {
      return are_equal ? Matrix(Matrix::Ones(rows, cols)) : normal(rows, cols, seed);
    };
    const Index rows = groups * size.m;
    return {own(rows, size.b * size.s / groups, 5), own(rows, 1, 6), own(rows, size.m, 7),
            own(size.b * size.q, size.s, 8)};
  }

  double weighted(const Fantasy& fantasy, const Matrix& points, const FantasyWeights& by) const {
    const FantasyJointPrediction joint = fantasy.predict_joint(points, layout);
    return by.mean.cwiseProduct(joint.mean).sum() +
           by.variance.dot(fantasy.predict(points, layout).variance) +
           by.covariance.cwiseProduct(joint.covariance).sum() +
           by.y_samples.cwiseProduct(fantasy.y_samples()).sum();
  }

  // The differences are always taken on the CPU in float64.
  void expect_gradient(bool weights_are_equal, double allowed) const {
    const FantasyWeights by = weights(weights_are_equal);
    const FantasyGradient got = parent.fantasize(candidates).gradient(x_test, by, layout);
    const Posterior exact = model.gp.condition(x, parent.y(), {.device = Device::cpu()});
    const auto with = [&](Matrix Candidates::*member) {
      return [&, member](const Matrix& value) {
        Candidates moved = candidates;
        moved.*member = value;
        return weighted(exact.fantasize(moved), x_test, by);
      };
    };
    const auto targets = candidates.y_samples.size() > 0 ? &Candidates::y_samples : &Candidates::base_samples;
    const Fantasy fantasy = exact.fantasize(candidates);
    EXPECT_TRUE(
        near(got.x_new, model.differences_by_points(with(&Candidates::x_new), candidates.x_new), allowed));
    EXPECT_TRUE(near(got.y_new, differences(with(targets), candidates.*targets), allowed));
    EXPECT_TRUE(near(got.x_test,
                     model.differences_by_points(
                         [&](const Matrix& points) { return weighted(fantasy, points, by); }, x_test),
                     allowed));
    EXPECT_TRUE(near(got.prediction.mean, fantasy.predict(x_test, layout).mean, allowed));
  }

  Model model;
  FantasySizes size;
  TestPoints layout;
  Options options;
  Matrix x;
  Posterior parent;
  Candidates candidates;
  Index groups;
  Matrix x_test;
};

class Fantasies : public OnEveryBackend {
 protected:
  void expect_properties(const FantasyTrial& trial, bool weights_are_equal) const {
    trial.expect_refit(tolerance(300));
    trial.expect_gradient(weights_are_equal, 1e-6 + tolerance(300));
  }
  Posterior small_posterior(double noise = 0.1) const {
    const Matrix x = uniform(12, 2, 1);
    return ExactGP(matern({.lengthscale = 0.6}), GaussianLikelihood(noise), Mean::constant(0.4))
        .condition(x, wave(x, 0.1), options());
  }
};
KRIG_ON_EVERY_BACKEND(Fantasies);

TEST_P(Fantasies, HoldAtEverySize) {
  const std::vector<Model> models = gaussian_models();
  int trial = 0;
  for (const FantasySizes& size : kFantasySizes) {
    for (const TestPoints layout : kLayouts) {
      SCOPED_TRACE(++trial);
      expect_properties(FantasyTrial(models[trial % 2], size, layout, trial % 4 < 2, options()),
                        trial % 5 < 2);
    }
  }
}

TEST_P(Fantasies, HoldForEveryModel) {
  int trial = 0;
  for (const Model& model : gaussian_models()) {
    SCOPED_TRACE(model.name);
    for (const bool is_drawn : {false, true}) {
      expect_properties(FantasyTrial(model, {14, 2, 2, 2, 2}, kLayouts[++trial % 3], is_drawn, options()),
                        false);
    }
  }
}

TEST_P(Fantasies, DrawnTargetsFollowThePosterior) {
  const Posterior posterior = small_posterior();
  const Matrix x_new = uniform(3, 2, 2);
  const Gaussian drawn = Gaussian::from_samples(
      posterior.fantasize({.x_new = x_new, .base_samples = sobol_normal(3, 4096, 7)}).y_samples());
  const Gaussian want = posterior.predict_joint_noisy(x_new);
  EXPECT_TRUE(near(drawn.mean(), want.mean(), 1e-3));
  EXPECT_TRUE(near(drawn.covariance(), want.covariance(), 3e-3));
}

TEST_P(Fantasies, OfFantasiesEqualRefitsAndDifferences) {
  const Posterior posterior = small_posterior();
  const Posterior exact =
      posterior.model().condition(posterior.x(), posterior.y(), {.device = Device::cpu()});
  const Matrix x_test = uniform(3, 2, 9);
  for (const Index sets : {2, 6}) {
    const Index samples = sets == 2 ? 6 : 2;
    const Candidates first{.x_new = uniform(4, 2, 2), .sets = 2, .base_samples = normal(4, 3, 3)};
    const Candidates second{.x_new = uniform(sets, 2, 4),
                            .sets = sets,
                            .y_samples = normal(sets, samples, 5),
                            .noise_new = Vector::Constant(1, 0.3)};
    const Fantasy one = posterior.fantasize(first);
    const Fantasy two = one.fantasize(second);
    const Index set = sets - 1;
    const Posterior refit = one.to_posterior(2, 1).update(
        second.x_new.row(set), second.y_samples.block(set, samples - 1, 1, 1), second.noise_new);
    const FantasyPrediction got = two.predict(x_test);
    EXPECT_TRUE(near({got.mean.col(samples - 1).tail(3), got.variance.tail(3)}, refit.predict(x_test),
                     tolerance(100)));
    EXPECT_TRUE(
        near(two.to_posterior(samples - 1, set).predict(x_test), refit.predict(x_test), tolerance(100)));

    const Matrix by = normal(3 * sets, samples, 6);
    const FantasyGradient gradient = two.gradient(x_test, by, by.col(0));
    const auto sum_with = [&](int step, Matrix Candidates::*member) {
      const auto sum = [&](const Matrix& value) {
        Candidates steps[] = {first, second};
        steps[step].*member = value;
        const FantasyPrediction moved = exact.fantasize(steps[0]).fantasize(steps[1]).predict(x_test);
        return by.cwiseProduct(moved.mean).sum() + by.col(0).dot(moved.variance);
      };
      return differences(sum, (step == 0 ? first : second).*member);
    };
    const double allowed = 1e-6 + tolerance(100);
    ASSERT_EQ(gradient.earlier.size(), 1);
    EXPECT_TRUE(near(gradient.earlier[0].x_new, sum_with(0, &Candidates::x_new), allowed));
    EXPECT_TRUE(near(gradient.earlier[0].y_new, sum_with(0, &Candidates::base_samples), allowed));
    EXPECT_TRUE(near(gradient.x_new, sum_with(1, &Candidates::x_new), allowed));
    EXPECT_TRUE(near(gradient.y_new, sum_with(1, &Candidates::y_samples), allowed));
  }
}

TEST_P(Fantasies, TakeTestPointsInBlocks) {
  const Fantasy fantasy =
      small_posterior().fantasize({.x_new = uniform(2, 2, 2), .sets = 2, .y_samples = normal(1, 2, 3)});
  const Matrix few = uniform(3, 2, 4);
  const Index copies = 2800;
  const FantasyGradient want = fantasy.gradient(few, Matrix::Ones(6, 2), Vector::Ones(6));
  const FantasyGradient got =
      fantasy.gradient(few.replicate(copies, 1), Matrix::Ones(6 * copies, 2), Vector::Ones(6 * copies));
  EXPECT_TRUE(near(got.x_new / copies, want.x_new, tolerance(1000)));
  EXPECT_TRUE(near(got.x_test.bottomRows(3), want.x_test, tolerance(100)));
  EXPECT_TRUE(near(got.prediction.mean.bottomRows(3), want.prediction.mean.bottomRows(3), tolerance(100)));
}

TEST_P(Fantasies, LeaveTheirParentAsItWasAndOutliveIt) {
  const Matrix x_test = uniform(5, 2, 4);
  std::optional<Posterior> parent = small_posterior();
  const Prediction before = parent->predict(x_test);
  const Fantasy fantasy = parent->fantasize(uniform(2, 2, 2), normal(2, 3, 3));
  const Matrix means = fantasy.gradient(x_test, Matrix::Ones(5, 3), Vector::Ones(5)).prediction.mean;
  fantasy.to_posterior(1);
  EXPECT_TRUE(near(parent->predict(x_test), before, 0));
  parent.reset();
  EXPECT_TRUE(near(fantasy.predict(x_test).mean, means, 0));
}

TEST_P(Fantasies, ReportJitterForTheSetThatNeedsIt) {
  Matrix x_new = uniform(6, 2, 2);
  x_new.row(3) = x_new.row(2);
  const Vector jitter =
      small_posterior(0).fantasize({.x_new = x_new, .sets = 3, .base_samples = normal(2, 1, 3)}).jitter();
  EXPECT_EQ(jitter(0), 0);
  EXPECT_GT(jitter(1), 0);
  EXPECT_EQ(jitter(2), 0);
}

TEST_P(Fantasies, NameWhatIsWrong) {
  const Posterior posterior = small_posterior();
  const Matrix x = uniform(2, 2, 2);
  const Matrix y = normal(2, 3, 3);
  const Fantasy fantasy = posterior.fantasize(x, y);
  EXPECT_FAILS(InvalidArgument, "x_new is 2 x 3", posterior.fantasize(y, y));
  EXPECT_FAILS(InvalidArgument, "y_samples is 3 x 2", posterior.fantasize(x, y.transpose()));
  EXPECT_FAILS(InvalidArgument, "y_samples is not finite", posterior.fantasize(x, y / 0));
  EXPECT_FAILS(InvalidArgument, "noise_new", posterior.fantasize(x, y, -Vector::Ones(2)));
  EXPECT_FAILS(InvalidArgument, "3 sets", posterior.fantasize({.x_new = x, .sets = 3, .y_samples = y}));
  EXPECT_FAILS(InvalidArgument, "either", posterior.fantasize({.x_new = x}));
  EXPECT_FAILS(InvalidArgument, "x_test", fantasy.predict(x, TestPoints::per_sample));
  EXPECT_FAILS(InvalidArgument, "mean_weights", fantasy.gradient(x, x, Vector::Ones(2)));
  EXPECT_FAILS(InvalidArgument, "variance_weights", fantasy.gradient(x, y, y));
  EXPECT_FAILS(InvalidArgument, "multiple", fantasy.fantasize(x, x));
  EXPECT_FAILS(InvalidArgument, "no sample 3", fantasy.to_posterior(3));
  EXPECT_FAILS(InvalidArgument, "a count must be",
               GP(rbf(), PoissonLikelihood()).condition(x, Vector::Ones(2), options()).fantasize(x, y));
}

}  // namespace
}  // namespace krig::test
