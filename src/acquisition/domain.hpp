#pragma once

#include <cstdint>
#include <vector>

#include "krig/acquisition.hpp"
#include "model/problem.hpp"

namespace krig::detail {

// A Box that has been checked against a model. Rows of matrices are points.
class Domain {
 public:
  enum class Kind { held, continuous, integer, category };

  // x holds the model's rows, whose labels it may need. Throws InvalidArgument.
  Domain(const BoundModel& model, const MatrixRef& x, const Box& box);

  Index columns() const { return lower_.size(); }
  Kind kind(Index column) const { return kinds_[column]; }
  bool has(Kind kind) const { return std::ranges::count(kinds_, kind) > 0; }
  bool is_discrete(Index column) const {
    return kind(column) == Kind::integer || kind(column) == Kind::category;
  }
  double lower(Index column) const { return lower_(column); }
  double upper(Index column) const { return upper_(column); }
  double width(Index column) const { return upper_(column) - lower_(column); }

  // The nearest points that are allowed.
  Matrix nearest(Matrix x) const;
  bool contains(const MatrixRef& x, Index row) const;
  // Whether a row of x is, for an experiment's purposes, one of `others`.
  bool is_among(const MatrixRef& x, Index row, const MatrixRef& others) const;

  // How many points it has, which may be ∞.
  double size() const;
  // `count` points that fill it evenly, or all its points if there are no more than that.
  Matrix fill(Index count, std::uint64_t seed) const;
  // `count` points at several distances from the rows of `centres`.
  Matrix scatter(const MatrixRef& centres, Index count, std::uint64_t seed) const;
  // The points that differ from `point` (1 × d) in one integer or category.
  Matrix neighbours(const MatrixRef& point) const;
  // Where the box or these points have labels that the model's rows lack.
  std::vector<std::string> label_warnings(const MatrixRef& points) const;

 private:
  // The allowed values of a discrete column, counted from 0.
  double levels(Index column) const;
  double level_value(Index column, double level) const;
  double nearest_level(Index column, double value) const;
  void find_labels(Index column, const MatrixRef& x);

  struct Labels {
    std::vector<double> seen{};  // In the rows and within the box, ascending
    bool are_all = false;        // Otherwise every whole number is one
  };
  Vector lower_;
  Vector upper_;
  std::vector<Kind> kinds_;
  std::vector<Labels> labels_;  // For each column; empty unless it is a category that Box::integers omits
};

// The places of the values, from the largest down.
std::vector<Index> descending_order(const Vector& values);

}  // namespace krig::detail
