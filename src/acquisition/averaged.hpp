#pragma once

// Makes an acquisition function of any posterior. It works on the transformed targets, and under sampled
// hyperparameters it is the average of each draw's.

#include "acquisition/criterion.hpp"
#include "posterior/composite.hpp"

namespace krig::detail {

// One draw's posterior, without a transform. Past the last draw they start again.
Posterior member_of(const Posterior& posterior, std::size_t draw);

// make(draw) gives each draw's criterion. Each has the weight of its member_of().
CriterionPtr averaged(const Posterior& posterior, const Box& box, std::uint64_t seed, std::size_t count,
                      const std::function<CriterionPtr(std::size_t draw)>& make);

inline std::size_t member_count(const Posterior& posterior) {
  const auto& mixture = state_of(posterior).mixture;
  return mixture ? mixture->members.size() : 1;
}

// for_draw(draw) gives the arguments for one draw.
template <class Derived, class ForDraw>
Acquisition make_acquisition(const Posterior& posterior, const Box& box, std::size_t count,
                             ForDraw for_draw) {
  return guarded([&] {
    return Access::wrap<Acquisition>(averaged(posterior, box, for_draw(0).seed, count, [&](std::size_t draw) {
      return std::make_shared<Derived>(member_of(posterior, draw), box, for_draw(draw));
    }));
  });
}

template <class Derived, class Arguments>
Acquisition make_acquisition(const Posterior& posterior, const Box& box, const Arguments& arguments) {
  return make_acquisition<Derived>(posterior, box, member_count(posterior),
                                   [&](std::size_t) { return arguments; });
}

}  // namespace krig::detail
