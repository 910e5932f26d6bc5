#pragma once

#include <map>

#include "sporeling/autograd/tape.h"

namespace sporeling::autograd {

/// A table of `height` rows that is zero but for `values[i]` at row `indices[i]`. Entries of one
/// row add up.
struct Rows {
  Tensor indices;
  Tensor values;
  int64_t height = 0;
};

/// What the lookups of one table gave it, an item for each.
using RowParts = std::vector<Rows>;

/// Keeps the rows that the rules of lookups give during one backward pass, as they are. So a
/// gradient costs what was read, and not the size of the table.
class RowCollector {
 public:
  /// `is_final` says of a variable that its gradient is an answer, and goes no further.
  explicit RowCollector(std::function<bool(Variable)> is_final);
  RowCollector(const RowCollector&) = delete;
  RowCollector& operator=(const RowCollector&) = delete;
  ~RowCollector();

  /// Where the pass that is running keeps the rows of `table`. Null if it needs them dense.
  static RowParts* place_for(Variable table);

  std::map<Variable, RowParts> tables;

 private:
  std::function<bool(Variable)> is_final_;
  RowCollector* outer_;
};

}  // namespace sporeling::autograd
