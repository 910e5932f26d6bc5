#include "sporeling/printing.h"

#include <cmath>
#include <cstdio>
#include <ostream>

#include "sporeling/ops/copy.h"
#include "sporeling/ops/view.h"

namespace sporeling {
namespace {

constexpr int64_t kMostInFull = 1000;
constexpr int64_t kEdgeItems = 3;

std::string element_text(const Scalar& value) {
  if (value.dtype() == DType::Bool) return value.as<bool>() ? "true" : "false";
  if (value.dtype() == DType::Int64) return to_text(value.as<int64_t>());
  if (value.dtype() == DType::UInt64) return to_text(value.as<uint64_t>());
  if (is_complex(value.dtype())) {
    const std::string imag = element_text(value.imag());
    return join_text(element_text(value.real()), imag.starts_with('-') ? "" : "+", imag, "j");
  }
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.6g", value.as<double>());
  // The C library prints a NaN's sign bit.
  return std::isnan(value.as<double>()) ? "nan" : text.data();
}

/// The values as nested, aligned rows.
class Table {
 public:
  explicit Table(const Tensor& x) : full_shape_(x.shape()) {
    const NoGrad unrecorded;
    const Autocast as_stored(std::nullopt);
    Tensor shown = x;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (x.numel() <= kMostInFull || x.size(axis) <= 2 * kEdgeItems) continue;
      const Tensors edges = {narrow(shown, axis, 0, kEdgeItems),
                             narrow(shown, axis, x.size(axis) - kEdgeItems, kEdgeItems)};
      shown = concat(edges, axis);
    }
    shown = contiguous(to_device(shown, cpu_device()));
    shape_ = shown.shape();
    for (int64_t i = 0; i < shown.numel(); ++i) {
      const std::byte* element = shown.data() + (i * item_size(x.dtype()));
      cells_.push_back(element_text(Scalar::load(element, x.dtype())));
      width_ = std::max(width_, cells_.back().size());
    }
  }

  /// The block from `axis` on whose first cell is `first`.
  std::string block(size_t axis = 0, size_t first = 0) const {
    if (cells_.empty()) return "[]";
    if (axis == shape_.size()) {
      return std::string(width_ - cells_[first].size(), ' ') + cells_[first];
    }
    const size_t inner_axes = shape_.size() - axis - 1;
    const std::string separator =
        inner_axes == 0 ? ", " : "," + std::string(inner_axes, '\n') + std::string(axis + 1, ' ');
    const int64_t step = product(shape_, axis + 1, shape_.size());
    std::string text = "[";
    for (int64_t i = 0; i < shape_[axis]; ++i) {
      if (i > 0) text += separator;
      if (i == kEdgeItems && shape_[axis] < full_shape_[axis]) text += "..." + separator;
      text += block(axis + 1, first + (i * step));
    }
    return text + "]";
  }

 private:
  Shape full_shape_;
  Shape shape_;
  std::vector<std::string> cells_;
  size_t width_ = 0;
};

}  // namespace

std::string to_text(const Tensor& x) {
  if (!x.defined()) return "Tensor(undefined)";
  const std::string device = x.device().is_cpu() ? "" : ", device=" + x.device().name();
  return join_text("Tensor(shape=", x.shape(), ", dtype=", x.dtype(), device,
                   ", value=", x.rank() > 1 ? "\n" : "", Table(x).block(), ")");
}

std::ostream& operator<<(std::ostream& out, const Tensor& x) { return out << to_text(x); }
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_text(shape); }
std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_text(dtype); }
std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.name(); }

}  // namespace sporeling
