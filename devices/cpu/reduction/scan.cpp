#include "sporeling/ops/scan.h"

#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/reduction/fold.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/reduction/reduce.h"

namespace sporeling::cpu {
namespace {

void scan(Fold fold, int64_t axis, KernelCall& call) {
  const Lines lines(call.inputs[0], axis);
  const FoldLoops& loops = cpu::loops<ReduceLoops>().of(lines.x.dtype(), fold);
  const int64_t item = item_size(lines.x.dtype());
  const std::byte* x = lines.x.data();
  std::byte* out = lines.allocate(call).data();
  const int64_t step = lines.length * lines.inner;
  lines.for_each_strip(kMaxColumns / 2, 2, [&](const Lines::Strip& strip) {
    const int64_t start = ((strip.first * step) + strip.column) * item;
    loops.scan(x + start, {strip.count, step, lines.length, lines.inner, strip.width}, out + start);
  });
}

void running_sum(const op::CumSum& op, KernelCall& call) { scan(Fold::Sum, op.axis, call); }
void running_product(const op::CumProd& op, KernelCall& call) { scan(Fold::Prod, op.axis, call); }

/// Calls `body(start, width)` for strips of neighbouring lines, at most `kStrip` wide.
constexpr int64_t kStrip = 256;
template <class Body>
void for_each_narrow_strip(const Lines& lines, const Body& body) {
  lines.for_each_strip(kStrip, 8, [&](const Lines::Strip& strip) {
    for (int64_t outer = strip.first; outer < strip.first + strip.count; ++outer) {
      const int64_t start = (outer * lines.length * lines.inner) + strip.column;
      // With a width that the compiler knows, the running values stay in registers.
      strip.width == 1 ? body(start, std::integral_constant<int64_t, 1>())
                       : body(start, strip.width);
    }
  });
}

template <class T>
void running_product_gradient(const op::CumProdGrad& op, KernelCall& call) {
  const Lines lines(call.inputs[1], op.axis);
  const Tensor arriving = lines.alike(call.inputs[0]);
  const T* g = arriving.data<T>();
  const T* x = lines.x.data<T>();
  T* out = lines.allocate(call).data<T>();
  const int64_t step = lines.inner;
  for_each_narrow_strip(lines, [&](int64_t start, auto width) {
    const int64_t last = start + ((lines.length - 1) * step);
    std::array<double, kStrip> running;
    for (int64_t i = 0; i < width; ++i) running[i] = out[last + i] = g[last + i];
    for (int64_t at = last - step; at >= start; at -= step) {
      for (int64_t i = 0; i < width; ++i) {
        out[at + i] = static_cast<T>(running[i] = g[at + i] + (x[at + step + i] * running[i]));
      }
    }
    for (int64_t i = 0; i < width; ++i) running[i] = 1;
    for (int64_t at = start; at < last; at += step) {
      for (int64_t i = 0; i < width; ++i) {
        out[at + step + i] = static_cast<T>(out[at + step + i] * (running[i] *= x[at + i]));
      }
    }
  });
}

template <bool kLargest, class T>
void running_extremes(const Lines& lines, T* values, int64_t* positions) {
  const T* x = lines.x.data<T>();
  const int64_t length = lines.length;
  const int64_t step = lines.inner;
  for_each_narrow_strip(lines, [=](int64_t start, auto width) {
    std::array<T, kStrip> best;
    std::array<int64_t, kStrip> found;
    for (int64_t i = 0; i < width; ++i) best[i] = x[start + i];
    for (int64_t place = 0, at = start; place < length; ++place, at += step) {
      for (int64_t i = 0; i < width; ++i) {
        if (place == 0 || !fold::Extreme<kLargest>::beats(best[i], x[at + i])) {
          best[i] = x[at + i];
          found[i] = place;
        }
        values[at + i] = best[i];
        positions[at + i] = found[i];
      }
    }
  });
}

void running_extreme(const op::CumExtreme& op, KernelCall& call) {
  const Lines lines(call.inputs[0], op.axis);
  const Tensor values = lines.allocate(call);
  auto* positions = lines.allocate(call).data<int64_t>();
  visit_dtype(values.dtype(), [&]<class T>() {
    if constexpr (!std::is_class_v<T>) {
      (op.largest ? running_extremes<true, T> : running_extremes<false, T>)(lines, values.data<T>(),
                                                                            positions);
    }
  });
}

}  // namespace

const Kernels kKernels([] {
  add_widening_kernel<op::CumSum, running_sum>();
  add_widening_kernel<op::CumProd, running_product>();
  add_floating_kernel<op::CumProdGrad,
                      []<std::floating_point T> { return running_product_gradient<T>; }>();
  add_widening_kernel<op::CumExtreme, running_extreme>();
});

}  // namespace sporeling::cpu
