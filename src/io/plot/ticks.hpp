#pragma once

#include <string>
#include <vector>

#include "krig/columns.hpp"

namespace krig::detail {

struct Range {
  double low = 0;
  double high = 1;

  // Where a value lies, from 0 at low to 1 at high.
  double fraction(double value) const { return (value - low) / (high - low); }
  double at(double fraction) const { return low + fraction * (high - low); }
  // With that share of its length added at each end. A single point gets a length first.
  Range padded(double share) const;
};

struct Tick {
  double value = 0;
  std::string label{};
};

// At most `most` round values in the range: 1, 2 or 5 times a power of ten, calendar units, or categories.
std::vector<Tick> make_ticks(Range range, const Column& column, int most);

}  // namespace krig::detail
