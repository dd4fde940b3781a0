#pragma once

// Nearest neighbours and maximin order. Of two points at the same distance, the one with the lower number
// wins.

#include <cstdint>
#include <span>
#include <vector>

#include "core/view.hpp"
#include "krig/matrix.hpp"

namespace krig::detail {

// 32 bits halve the largest array, which has some tens of these for each row.
using RowNumber = std::int32_t;

// The nearest points so far, in order. It may be passed through several trees.
class Nearest {
 public:
  struct Entry {
    double distance;  // Squared
    RowNumber number;
    RowNumber place;
  };
  explicit Nearest(Size count) : entries_(count) {}

  void clear();
  // Until it is cleared, it passes over this point.
  void exclude(RowNumber number) { excluded_ = number; }
  // Whether a point would be taken.
  bool admits(double distance, RowNumber number) const {
    const Entry& last = entries_.back();
    return distance < last.distance || (distance == last.distance && number < last.number);
  }
  void insert(const Entry& entry);
  std::span<const Entry> found() const { return std::span(entries_).first(held_); }

 private:
  std::vector<Entry> entries_;
  std::size_t held_ = 0;
  RowNumber excluded_ = -1;
};

// Points are numbered as given, and stored at places that keep close points close in memory.
class KdTree {
 public:
  // points: k × n, a point to a column. Numbers and places both start at `first`.
  explicit KdTree(const Matrix& points, RowNumber first = 0);

  Size size() const { return std::ssize(numbers_); }
  // By place, counted from 0.
  const std::vector<RowNumber>& numbers() const { return numbers_; }
  const Matrix& points() const { return points_; }

  // Offers the points whose numbers are below `end`.
  void search(const double* query, RowNumber end, Nearest& nearest) const;
  // The numbers in the order that always takes the point farthest from those taken. `distances` (squared, by
  // place) are to points that were taken before; if it is empty, the one nearest the centroid starts.
  std::vector<RowNumber> maximin_order(Vector distances = {}) const;

 private:
  struct Node {
    RowNumber begin;  // Its places
    RowNumber end;
    RowNumber right;  // The left child follows it; 0 for a leaf
    RowNumber lowest;
  };
  template <int K>
  class Walk;
  template <class F>
  void with_walk(const F& use) const;
  RowNumber build(const Matrix& points, RowNumber begin, RowNumber end);

  RowNumber first_;
  std::vector<RowNumber> numbers_;  // Ascending within a leaf
  Matrix points_;
  std::vector<Node> nodes_;
  std::vector<double> boxes_;  // For each node, the lower corner and the upper
};

}  // namespace krig::detail
