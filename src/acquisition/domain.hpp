#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "acquisition/polytope.hpp"
#include "krig/acquisition.hpp"
#include "model/problem.hpp"

namespace krig::detail {

// Where a search may go. Rows of matrices are points.
class Domain {
 public:
  using Kind = Dimension::Kind;

  // A Box, checked against a model. x holds the model's rows, whose labels it may need. Throws
  // InvalidArgument.
  Domain(const BoundModel& model, const MatrixRef& x, const Box& box);
  // `inside` is one of the polytope's points.
  Domain(Polytope polytope, Vector inside) : polytope_(std::move(polytope)), inside_(std::move(inside)) {}
  // The same, confined to a list of its points. A search then scores them all.
  Domain only(Matrix points) const;

  Index columns() const { return std::ssize(polytope_.dimensions()); }
  const Dimension& operator[](Index column) const { return polytope_.dimensions()[column]; }
  const Polytope& polytope() const { return polytope_; }
  bool is_constrained() const { return !polytope_.rows().empty(); }
  bool is_list() const { return list_ != nullptr; }
  Kind kind(Index column) const { return (*this)[column].kind; }
  bool has(Kind kind) const { return std::ranges::count(polytope_.dimensions(), kind, &Dimension::kind) > 0; }

  // Near points that are allowed, apart from any list. `random` is as for Polytope::settle.
  Matrix nearest(Matrix x, Random* random = nullptr) const;
  // Whether a row is within the ranges.
  bool contains(const MatrixRef& x, Index row) const;
  // Whether a row of x is, for an experiment's purposes, one of `others`.
  bool is_among(const MatrixRef& x, Index row, const MatrixRef& others) const;

  // How many points it has, or at most has under constraints. That may be ∞.
  double size() const;
  // `count` points that fill it evenly, or all its points if there are no more than that.
  Matrix fill(Index count, std::uint64_t seed) const;
  // `count` points at several distances from the rows of `centres`.
  Matrix scatter(const MatrixRef& centres, Index count, std::uint64_t seed) const;
  // The points that differ from `point` (1 × d) in one integer or category, and in what constraints then ask.
  Matrix neighbours(const MatrixRef& point) const;
  // Where the box or these points have labels that the model's rows lack.
  std::vector<std::string> label_warnings(const MatrixRef& points) const;

 private:
  Polytope polytope_;
  Vector inside_;
  std::shared_ptr<const Matrix> list_;
  // For each category that Box::integers omits, the labels of the model's rows within the box, ascending.
  std::vector<std::vector<double>> seen_labels_;
};

// The places of the values, from the largest down.
std::vector<Index> descending_order(const Vector& values);

}  // namespace krig::detail
