#pragma once

#include "sporeling/ops/op.h"

namespace sporeling {

/// While one lives, its thread's tape keeps none of the values that ops compute. It notes the calls
/// of the kernels instead, and the backward pass runs those again.
///
/// The notes hold each draw's stream, and a snapshot of each value that came from outside. So the
/// second run sees what the first saw, and changes nothing.
class Recompute {
 public:
  Recompute();
  Recompute(const Recompute&) = delete;
  Recompute& operator=(const Recompute&) = delete;
  ~Recompute();

 private:
  class Notes;

  /// Null under an interpreter too, which would not see the second run.
  autograd::Tape* tape_ = detail::is_interpreted() ? nullptr : detail::mode().tape;
  detail::Witness* outer_witness_ = detail::mode().witness;
  std::shared_ptr<autograd::Recipe> outer_recipe_;
  std::shared_ptr<Notes> notes_;
};

}  // namespace sporeling
