#pragma once

#include <iosfwd>

#include "sporeling/core/tensor.h"

namespace sporeling {

/// The shape, the dtype and the values. Of more than 1000, only those near the edges.
std::string to_text(const Tensor& x);

std::ostream& operator<<(std::ostream& out, const Tensor& x);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, DType dtype);
std::ostream& operator<<(std::ostream& out, const Device& device);

}  // namespace sporeling
