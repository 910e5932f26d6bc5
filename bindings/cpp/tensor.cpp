#include "sporeling/tensor.h"

#include "sporeling/ops/random.h"

namespace sporeling {

Nested::Nested(std::initializer_list<Nested> items) {
  if (items.size() > 0) shape_ = items.begin()->shape_;
  for (const Nested& item : items) {
    if (item.shape_ != shape_) {
      fail<ValueError>("tensor", "the rows must have one shape, but got ", shape_, " and ",
                       item.shape_);
    }
    values_.insert(values_.end(), item.values_.begin(), item.values_.end());
  }
  shape_.insert(0, std::ssize(items));
}

Tensor tensor(const Nested& values, std::optional<DType> dtype, Device& device) {
  DType widest = values.values().empty() ? DType::Float32 : DType::Bool;
  for (const Scalar& value : values.values()) widest = std::max(widest, value.default_dtype());
  const Tensor result = Tensor::empty(values.shape(), dtype.value_or(widest), cpu_device());
  std::byte* element = result.data();
  for (const Scalar& value : values.values()) {
    value.store(element, result.dtype());
    element += item_size(result.dtype());
  }
  return to_device(result, device);
}

Tensor rand(Shape shape, DType dtype, Device& device) {
  return random(Distribution::Uniform, std::move(shape), 0, 1, dtype, default_generator().next(),
                device);
}

Tensor randn(Shape shape, DType dtype, Device& device) {
  return random(Distribution::Normal, std::move(shape), 0, 1, dtype, default_generator().next(),
                device);
}

Selection::Selection(Tensor whole, Subscripts subscripts)
    : Tensor(index(whole, subscripts.parts)),
      whole_(std::move(whole)),
      subscripts_(std::move(subscripts)) {}

Selection Tensor::operator[](const Subscripts& subscripts) const { return {*this, subscripts}; }

}  // namespace sporeling
