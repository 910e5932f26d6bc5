#pragma once

#include "sporeling/core/arrangement.h"

// What keeps a layout that the device chose (core/arrangement.h) from showing.
namespace sporeling::detail {

/// A view of `x` that really has its visible layout.
Tensor in_visible_layout(const Tensor& x);
/// `x` really row-major: a view if it is visibly so, and otherwise a copy.
Tensor visibly_packed(const Tensor& x);

/// To be called before a write to `target`, so that all that visibly shares its memory really does.
void settle(const Tensor& target);

/// An alias that keeps what is written to it by subscript from reaching `x`.
Tensor sparing_alias(const Tensor& x);
/// To be called before a write by subscript: gives a sparing alias, or a view of one, new memory.
void spare_source(const Tensor& target);

}  // namespace sporeling::detail
