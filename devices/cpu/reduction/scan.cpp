#include "sporeling/ops/scan.h"

#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/widen.h"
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

}  // namespace

const Kernels kKernels([] {
  add_widening_kernel<op::CumSum, running_sum>();
  add_widening_kernel<op::CumProd, running_product>();
});

}  // namespace sporeling::cpu
