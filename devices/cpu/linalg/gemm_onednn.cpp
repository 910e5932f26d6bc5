#include "sporeling/devices/cpu/linalg/gemm.h"
#include "sporeling/devices/cpu/machinery/onednn.h"
#include "sporeling/devices/cpu/machinery/packed_weights.h"

namespace sporeling::cpu {
namespace {

using namespace onednn;

struct Plan {
  Layout a;
  Layout b;
  Layout c;
  Layout bias;
  Step multiply;
  /// Only if `b` is packed.
  Step pack;
  PackedFormat format;
};

Layout layout_of(const MatrixBatch& x, DType dtype) {
  const int64_t extent =
      std::max(x.rows.size() * x.rows.stride(), x.columns.size() * x.columns.stride());
  return {{x.batch.size(), x.rows.size(), x.columns.size()},
          type_of(dtype),
          {x.batch.size() > 1 ? x.batch.stride() : extent, x.rows.stride(), x.columns.stride()}};
}

std::shared_ptr<const Plan> make_plan(const Product& p, bool packed) {
  Plan plan{layout_of(p.a, p.dtype), layout_of(p.b, p.dtype), layout_of(p.c, p.dtype)};
  if (p.bias != nullptr) {
    plan.bias = {{1, 1, p.c.columns.size()}, type_of(p.dtype), dnnl::memory::format_tag::abc};
  }
  const Layout any(plan.b.get_dims(), type_of(p.dtype), dnnl::memory::format_tag::any);
  const dnnl::matmul::primitive_desc description(engine(), plan.a, packed ? any : plan.b, plan.bias,
                                                 plan.c, attributes());
  if (!is_fast(description)) return nullptr;
  plan.multiply = Step(description);
  if (packed) {
    const Layout plain = std::exchange(plan.b, description.weights_desc());
    plan.pack =
        Step(dnnl::reorder::primitive_desc(engine(), plain, engine(), plan.b, attributes()));
    plan.format = format_of(plan.b);
    plan.format.push_back(p.b.rows.stride());
  }
  return std::make_shared<Plan>(std::move(plan));
}

std::shared_ptr<const Plan> plan_of(const Product& p, bool packed) {
  Key key = {kMatMul, static_cast<int64_t>(p.dtype), p.bias != nullptr ? 1 : 0, packed ? 1 : 0};
  for (const MatrixBatch* x : {&p.a, &p.b}) {
    for (const MatrixAxis* axis : {&x->batch, &x->rows, &x->columns}) {
      key.insert(key.end(), {axis->size(), axis->stride()});
    }
  }
  return std::static_pointer_cast<const Plan>(
      plan_for(std::move(key), [&] { return make_plan(p, packed); }));
}

Tensor packed_b(const Plan& plan, const Product& p) {
  Tensor packed = buffer_for(plan.b);
  plan.pack.run({{DNNL_ARG_FROM, memory_of(layout_of(p.b, p.dtype), p.b.data)},
                 {DNNL_ARG_TO, memory_of(plan.b, packed.data())}});
  return packed;
}

}  // namespace

bool is_plain(const MatrixBatch& x) {
  const auto steps = [](const MatrixAxis& axis) { return axis.is_even() && axis.stride() > 0; };
  return steps(x.batch) && steps(x.rows) && steps(x.columns) &&
         (x.rows.is_adjacent() || x.columns.is_adjacent());
}

bool gemm_with_onednn(const Product& p, const Tensor& b) {
  // Asked first, since a plan for packed weights would be compiled for nothing in training.
  const bool packs = p.b.batch.size() == 1 && is_reused(b, {kOneDnnPacker, p.b.rows.stride()});
  const auto plan = plan_of(p, packs);
  if (!plan) return false;
  const Tensor packed = packs ? kept(b, plan->format, [&] { return packed_b(*plan, p); }) : b;
  std::unordered_map<int, dnnl::memory> arguments = {
      {DNNL_ARG_SRC, memory_of(plan->a, p.a.data)},
      {DNNL_ARG_WEIGHTS, memory_of(plan->b, packed.data())},
      {DNNL_ARG_DST, memory_of(plan->c, p.c.data)}};
  if (p.bias != nullptr) {
    arguments.emplace(DNNL_ARG_BIAS, memory_of(plan->bias, const_cast<std::byte*>(p.bias)));
  }
  plan->multiply.run(std::move(arguments));
  return true;
}

}  // namespace sporeling::cpu
