#pragma once

#include "sporeling/autograd/row_gradients.h"

/// All that autograd needs to compute. It knows no operator, so ops/ defines these.
namespace sporeling::autograd::algebra {

Tensor filled(const VariableInfo& like, int value);
Tensor copy(const Tensor& x);
/// `total += x`, in place if nothing else can see `total`. A sum of 16-bit floats is float32.
void accumulate(Tensor& total, Tensor x);
/// The same for rows of `table`. An undefined `total` is zero.
void add_rows(Tensor& total, const VariableInfo& table, const RowParts& parts);
/// Sums a gradient over the axes that were broadcast, and casts it to the variable's dtype.
Tensor conform(std::string_view op, const Tensor& gradient, const VariableInfo& variable);
/// The rule for reading `view` out of `base`, whatever chain of views led to it.
Rule read_view_rule(const Tensor& base, const Tensor& view);
/// The rule for (base, value) -> base with `value` written through `view`.
Rule write_view_rule(const Tensor& base, const Tensor& view);

}  // namespace sporeling::autograd::algebra
