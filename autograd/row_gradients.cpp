#include "sporeling/autograd/row_gradients.h"

namespace sporeling::autograd {
namespace {

/// That of the innermost pass: a hook or a custom rule may run a query of its own.
constinit thread_local RowCollector* current = nullptr;  // NOLINT(*-avoid-non-const-global-*)

}  // namespace

RowCollector::RowCollector(std::function<bool(Variable)> is_final)
    : is_final_(std::move(is_final)), outer_(std::exchange(current, this)) {}

RowCollector::~RowCollector() { current = outer_; }

RowParts* RowCollector::place_for(Variable table) {
  return current->tables.contains(table) || current->is_final_(table) ? &current->tables[table]
                                                                      : nullptr;
}

}  // namespace sporeling::autograd
