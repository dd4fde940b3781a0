#pragma once

// A small problem, and the public calls that the suites of this folder put through their trials.

#include <ostream>
#include <span>
#include <vector>

#include "support/cases.hpp"

namespace krig::test {

// Every argument is made in advance, so that a call allocates only inside the library.
struct Scene {
  Scene(Index rows, Options settings, Index sets = 3, Index test_points = 5);

  Options options;
  ExactGP gp;
  ExactGP with_trend;
  Matrix x;
  Matrix y;
  Matrix x_test;
  Matrix x_new;
  Matrix y_new;
  Candidates candidates;  // Sets of 4 points, with 2 samples
  FantasyWeights weights;
  Posterior posterior;
};

class Results {
 public:
  // Faults are not injected here.
  void keep(const Matrix& part);
  void keep(const Vector& part);
  void keep(double part);
  void keep(const Parameters& part);
  template <class... Parts>
  void keep_all(const Parts&... parts) {
    (keep(parts), ...);
  }

  // The largest difference from a part of `expected`, over that part's largest entry or 1.
  double distance_from(const Results& expected) const;

 private:
  std::vector<Matrix> parts_;
};

struct Call {
  const char* name;
  void (*run)(const Scene&, Results&);

  Results on(const Scene& scene) const {
    Results results;
    run(scene, results);
    return results;
  }
};
inline std::ostream& operator<<(std::ostream& out, const Call& call) { return out << call.name; }

// Of an exact GP by Cholesky.
std::span<const Call> public_calls();
// The other methods and features, whose own suites compare the back ends. Model files come last.
std::span<const Call> other_calls();
const Call& public_call(std::string_view name);

}  // namespace krig::test
