#include "sporeling/devices/cpu/linalg/matrix_axis.h"

namespace sporeling::cpu {

MatrixAxis::MatrixAxis(const Tensor& x, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) nest(x.shape()[i], x.strides()[i]);
}

MatrixAxis& MatrixAxis::nest(int64_t size, int64_t stride) {
  size_ *= size;
  if (size == 1) return *this;
  if (!steps_.empty() && steps_.back().stride == size * stride) {
    steps_.back() = {steps_.back().size * size, stride};
  } else {
    steps_.push_back({size, stride});
  }
  return *this;
}

int64_t MatrixAxis::take_run() {
  if (steps_.empty() || stride() != 1) return 1;
  const int64_t run = steps_.back().size;
  steps_.pop_back();
  size_ /= run;
  return run;
}

int64_t MatrixAxis::offset(int64_t position) const {
  if (steps_.empty()) return 0;
  int64_t total = 0;
  for (size_t i = steps_.size() - 1; i > 0; --i) {
    total += position % steps_[i].size * steps_[i].stride;
    position /= steps_[i].size;
  }
  return total + (position * steps_[0].stride);
}

Offsets MatrixAxis::offsets(int64_t first, int64_t count, std::vector<int64_t>& table) const {
  if (std::ssize(table) < count) table.resize(count);
  const int64_t step = stride();
  int64_t* entry = table.data();
  for (int64_t position = first, end = first + count; position < end;) {
    const int64_t left = is_even() ? count : steps_.back().size - (position % steps_.back().size);
    const int64_t stop = std::min(end, position + left);
    int64_t at = offset(position);
#pragma GCC unroll 4
    for (; position < stop; ++position, at += step) *entry++ = at;
  }
  return {table.data(), count, is_adjacent()};
}

}  // namespace sporeling::cpu
