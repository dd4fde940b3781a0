#include "methods/vecchia/kd_tree.hpp"

#include <numeric>

#include "core/progress.hpp"

namespace krig::detail {
namespace {

constexpr RowNumber kLeafPoints = 48;
constexpr RowNumber kNoNumber = std::numeric_limits<RowNumber>::max();
constexpr double kFarAway = std::numeric_limits<double>::infinity();

}  // namespace

void Nearest::clear() {
  held_ = 0;
  excluded_ = -1;
  entries_.back() = {kFarAway, kNoNumber, 0};
}

void Nearest::insert(const Entry& entry) {
  if (entry.number == excluded_) return;
  held_ = std::min(held_ + 1, entries_.size());
  Entry* const front = entries_.data();
  Entry* at = front + held_ - 1;
  for (; at != front && at[-1].distance > entry.distance; --at) *at = at[-1];
  for (; at != front && at[-1].distance == entry.distance && at[-1].number > entry.number; --at) *at = at[-1];
  *at = entry;
}

KdTree::KdTree(const Matrix& points, RowNumber first)
    : first_(first), numbers_(points.cols()), points_(points.rows(), points.cols()) {
  std::iota(numbers_.begin(), numbers_.end(), 0);
  build(points, 0, static_cast<RowNumber>(size()));
  for (Index place = 0; place < size(); ++place) {
    std::copy_n(&points(0, numbers_[place]), points.rows(), &points_(0, place));
    numbers_[place] += first;
  }
}

// Halves the points along the longest side of their box.
RowNumber KdTree::build(const Matrix& points, RowNumber begin, RowNumber end) {
  const Index k = points.rows();
  const auto own = static_cast<RowNumber>(nodes_.size());
  const std::span numbers(numbers_.begin() + begin, numbers_.begin() + end);
  boxes_.insert(boxes_.end(), k, kFarAway);
  boxes_.insert(boxes_.end(), k, -kFarAway);
  double* box = &boxes_[2 * k * own];
  RowNumber lowest = kNoNumber;
  for (const RowNumber number : numbers) {
    lowest = std::min(lowest, number + first_);
    for (Index c = 0; c < k; ++c) {
      box[c] = std::min(box[c], points(c, number));
      box[k + c] = std::max(box[k + c], points(c, number));
    }
  }
  nodes_.push_back({begin, end, 0, lowest});
  if (end - begin <= kLeafPoints) {
    std::ranges::sort(numbers);
    return own;
  }
  heartbeat();
  Index axis = 0;
  for (Index c = 1; c < k; ++c) axis = box[k + c] - box[c] > box[k + axis] - box[axis] ? c : axis;
  const RowNumber half = (end - begin) / 2;
  {
    std::vector<std::pair<double, RowNumber>> keys(numbers.size());
    for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = {points(axis, numbers[i]), numbers[i]};
    std::nth_element(keys.begin(), keys.begin() + half, keys.end(), [](const auto& a, const auto& b) {
      return a.first < b.first || (a.first == b.first && a.second < b.second);
    });
    for (std::size_t i = 0; i < keys.size(); ++i) numbers[i] = keys[i].second;
  }
  build(points, begin, begin + half);
  const RowNumber right = build(points, begin + half, end);
  nodes_[own].right = right;
  return own;
}

// The searches in K dimensions, or in any number if K is 0. A box's distance is summed as a point's is, so
// rounding never makes it the larger.
template <int K>
class KdTree::Walk {
 public:
  explicit Walk(const KdTree& tree) : tree_(tree), k_(tree.points_.rows()) {}

  void search(RowNumber at, const double* query, RowNumber end, Nearest& nearest) const {
    const Node& node = tree_.nodes_[at];
    if (node.right == 0) {
      for (RowNumber place = node.begin; place < node.end && tree_.numbers_[place] < end; ++place) {
        const double distance = to_point(place, query);
        if (nearest.admits(distance, tree_.numbers_[place]))
          nearest.insert({distance, tree_.numbers_[place], place + tree_.first_});
      }
      return;
    }
    const auto offer = [&](RowNumber child) {
      const RowNumber lowest = tree_.nodes_[child].lowest;
      return Nearest::Entry{lowest < end ? to_box(child, query) : kFarAway, lowest, child};
    };
    std::array children{offer(at + 1), offer(node.right)};
    if (children[1].distance < children[0].distance) std::swap(children[0], children[1]);
    for (const auto& [distance, lowest, child] : children) {
      if (lowest < end && nearest.admits(distance, lowest)) search(child, query, end, nearest);
    }
  }

  // Each node keeps its farthest point, which also bounds what a new point can change there.
  std::vector<RowNumber> maximin_order(Vector distances) {
    constexpr Size kBetweenNotes = 4096;
    const Size n = tree_.size();
    farthest_.assign(tree_.nodes_.size(), {kFarAway, 0, 0});
    RowNumber next = 0;
    if (distances.size() == 0) {
      distances_.setConstant(n, kFarAway);
      Nearest central(1);
      central.clear();
      search(0, Vector(tree_.points_.rowwise().mean()).data(), kNoNumber, central);
      next = central.found()[0].place - tree_.first_;
    } else {
      distances_ = std::move(distances);
      for (auto at = static_cast<RowNumber>(farthest_.size()); at-- > 0;) renew(at);
      next = farthest_[0].place;
    }
    std::vector<RowNumber> order(n);
    for (Size k = 0; k < n; ++k, next = farthest_[0].place) {
      if (k % kBetweenNotes == 0) note_progress("ordering the rows", k, n);
      order[k] = tree_.numbers_[next];
      distances_(next) = -1;
      take(0, next);
    }
    return order;
  }

 private:
  Size k() const { return K > 0 ? K : k_; }
  const double* point(RowNumber place) const { return tree_.points_.data() + k() * place; }

  double to_point(RowNumber place, const double* query) const {
    const double* own = point(place);
    double sum = 0;
    for (Size c = 0; c < k(); ++c) sum += (own[c] - query[c]) * (own[c] - query[c]);
    return sum;
  }
  double to_box(RowNumber at, const double* query) const {
    const double* box = tree_.boxes_.data() + 2 * k() * at;
    double sum = 0;
    for (Size c = 0; c < k(); ++c) {
      const double gap = std::min(std::max(query[c], box[c]), box[k() + c]) - query[c];
      sum += gap * gap;
    }
    return sum;
  }

  void take(RowNumber at, RowNumber taken) {
    const Node& node = tree_.nodes_[at];
    const bool holds_it = taken >= node.begin && taken < node.end;
    if (!holds_it && to_box(at, point(taken)) >= farthest_[at].distance) return;
    if (node.right == 0) {
      for (RowNumber place = node.begin; place < node.end; ++place)
        distances_(place) = std::min(distances_(place), to_point(place, point(taken)));
    } else {
      take(at + 1, taken);
      take(node.right, taken);
    }
    renew(at);
  }

  void renew(RowNumber at) {
    const Node& node = tree_.nodes_[at];
    if (node.right == 0) {
      const double* all = distances_.data();
      const auto place = static_cast<RowNumber>(std::max_element(all + node.begin, all + node.end) - all);
      farthest_[at] = {all[place], tree_.numbers_[place], place};
      return;
    }
    const Nearest::Entry& left = farthest_[at + 1];
    const Nearest::Entry& right = farthest_[node.right];
    farthest_[at] =
        left.distance > right.distance || (left.distance == right.distance && left.number < right.number)
            ? left
            : right;
  }

  const KdTree& tree_;
  Size k_;
  Vector distances_;  // By place; −1 once taken
  std::vector<Nearest::Entry> farthest_;
};

template <class F>
void KdTree::with_walk(const F& use) const {
  points_.rows() == 2 ? use(Walk<2>(*this)) : use(Walk<0>(*this));
}

void KdTree::search(const double* query, RowNumber end, Nearest& nearest) const {
  with_walk([&](const auto& walk) { walk.search(0, query, end, nearest); });
}

std::vector<RowNumber> KdTree::maximin_order(Vector distances) const {
  std::vector<RowNumber> order;
  with_walk([&](auto walk) { order = walk.maximin_order(std::move(distances)); });
  return order;
}

}  // namespace krig::detail
