#include "sporeling/devices/cpu/simd/vision/resample.h"

#include <algorithm>

#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/machinery/vector.h"

namespace sporeling::cpu {
namespace {

/// `x[sources[i]]` in lane `i`, for the first `count` lanes.
template <class T>
Vector<T> pick(const T* x, const int32_t* sources, int64_t count) {
  if constexpr (std::same_as<T, float>) {
    return Vector<T>::gather(x, load(sources, count));
  } else {
    Vector<T> picked(0);
    for (int64_t i = 0; i < count; ++i) picked.data[i] = x[sources[i]];
    return picked;
  }
}

template <class T>
void line(const TapTable<T>& table, const T* x, T* y) {
  for (int64_t o = 0; o < table.outputs; o += kLanes<T>) {
    const int64_t lanes = std::min(table.outputs - o, kLanes<T>);
    Vector<T> sum(0);
    for (int64_t at = o; at < table.taps * table.outputs; at += table.outputs) {
      const Vector<T> weight = load(table.weights + at, lanes);
      sum = select(weight == T{0}, sum, sum + (weight * pick(x, table.sources + at, lanes)));
    }
    store(y + o, sum, lanes);
  }
}

template <class T>
void row(const TapTable<T>& table, int64_t output, int64_t width, const T* x, T* y) {
  for (int64_t i = 0; i < width; i += kLanes<T>) {
    const int64_t lanes = std::min(width - i, kLanes<T>);
    Vector<T> sum(0);
    for (int64_t at = output; at < table.taps * table.outputs; at += table.outputs) {
      const T weight = table.weights[at];
      if (weight != 0) sum += weight * load(x + (table.sources[at] * width) + i, lanes);
    }
    store(y + i, sum, lanes);
  }
}

template <class T>
constexpr ResampleLoops<T> kLoops = {line<T>, row<T>};

}  // namespace

template <>
const ResampleLoops<float>& loops_for<ResampleLoops<float>, kCompiledIsa>() {
  return kLoops<float>;
}

template <>
const ResampleLoops<double>& loops_for<ResampleLoops<double>, kCompiledIsa>() {
  return kLoops<double>;
}

}  // namespace sporeling::cpu
