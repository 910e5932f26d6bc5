#include "sporeling/devices/cpu/convolution/convolution.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/onednn.h"
#include "sporeling/devices/cpu/machinery/packed_weights.h"

namespace sporeling::cpu {
namespace {

using namespace onednn;

dnnl::memory::dims listed(const Dims& dims) { return {dims.begin(), dims.end()}; }

Layout image_layout(const Tensor& x) {
  using Tag = dnnl::memory::format_tag;
  return {listed(x.shape()), type_of(x.dtype()),
          x.rank() == 3   ? Tag::nwc
          : x.rank() == 4 ? Tag::nhwc
                          : Tag::ndhwc};
}

struct Plan {
  Layout x;
  Layout y;
  Layout bias;
  Layout plain_weight;
  Layout packed_weight;
  PackedFormat format;
  Step convolve;
  /// Packs the weight, or unpacks its gradient.
  Step reorder;
};

dnnl::primitive_desc describe(const ConvolutionJob& job, const Plan& plan) {
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const Layout weight(plan.plain_weight.get_dims(), type_of(job.x.dtype()),
                      dnnl::memory::format_tag::any);
  const auto stride = listed(job.window.stride);
  const auto before = listed(job.window.before);
  const auto after = listed(job.window.after);
  auto gaps = listed(job.window.dilation);
  for (auto& gap : gaps) --gap;
  const dnnl::convolution_forward::primitive_desc forward(
      engine(), dnnl::prop_kind::forward_training, kDirect, plan.x, weight, plan.bias, plan.y,
      stride, gaps, before, after, attributes());
  switch (job.direction) {
    case Direction::InputGrad:
      return dnnl::convolution_backward_data::primitive_desc(engine(), kDirect, plan.x, weight,
                                                             plan.y, stride, gaps, before, after,
                                                             forward, attributes());
    case Direction::WeightGrad:
      return dnnl::convolution_backward_weights::primitive_desc(engine(), kDirect, plan.x, weight,
                                                                plan.y, stride, gaps, before, after,
                                                                forward, attributes());
    default:
      return forward;
  }
}

/// oneDNN's routines hold these in 32 bits, and few of them expect a window that is all padding.
bool is_ordinary(const op::Window& window) {
  for (size_t i = 0; i < window.size.size(); ++i) {
    const int64_t span = ((window.size[i] - 1) * window.dilation[i]) + 1;
    if (std::max(window.before[i], window.after[i]) >= span ||
        std::max({span, window.stride[i], window.dilation[i]}) > 4096) {
      return false;
    }
  }
  return true;
}

/// Null if oneDNN has only its slow routines for the job. Throws `dnnl::error` if it has none.
std::shared_ptr<const Plan> make_plan(const ConvolutionJob& job) {
  auto plan = std::make_shared<Plan>();
  plan->x = image_layout(job.x);
  plan->y = image_layout(job.y);
  if (job.bias.defined())
    plan->bias = {{job.bias.numel()}, type_of(job.x.dtype()), dnnl::memory::format_tag::a};
  Shape shape = job.weight.shape();
  if (job.groups > 1) {
    shape[0] /= job.groups;
    shape.insert(0, job.groups);
  }
  plan->plain_weight = {listed(shape), type_of(job.x.dtype()), listed(contiguous_strides(shape))};

  const dnnl::primitive_desc description = describe(job, *plan);
  if (!is_fast(description)) return nullptr;
  plan->convolve = Step(description);
  const bool packs = job.direction != Direction::WeightGrad;
  plan->packed_weight = packs ? description.weights_desc(0) : description.diff_weights_desc(0);
  plan->reorder = Step(dnnl::reorder::primitive_desc(
      engine(), packs ? plan->plain_weight : plan->packed_weight, engine(),
      packs ? plan->packed_weight : plan->plain_weight, attributes()));
  plan->format = format_of(plan->packed_weight);
  plan->format.push_back(job.groups);
  return plan;
}

Key key_of(const ConvolutionJob& job) {
  Key key = {kConvolution, static_cast<int64_t>(job.direction), static_cast<int64_t>(job.x.dtype()),
             job.groups, job.bias.defined() ? 1 : 0};
  for (const Dims* dims : {&job.x.shape(), &job.y.shape(), &job.window.size, &job.window.stride,
                           &job.window.dilation, &job.window.before, &job.window.after}) {
    key.insert(key.end(), dims->begin(), dims->end());
  }
  return key;
}

void execute(const Plan& plan, const ConvolutionJob& job) {
  const dnnl::memory x = memory_of(plan.x, job.x.data());
  const dnnl::memory y = memory_of(plan.y, job.y.data());
  if (job.direction == Direction::WeightGrad) {
    const Tensor packed = buffer_for(plan.packed_weight);
    const dnnl::memory sums = memory_of(plan.packed_weight, packed.data());
    plan.convolve.run({{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_DIFF_WEIGHTS, sums}});
    plan.reorder.run(
        {{DNNL_ARG_FROM, sums}, {DNNL_ARG_TO, memory_of(plan.plain_weight, job.weight.data())}});
    return;
  }
  const std::function<Tensor()> pack = [&] {
    const Tensor plain = arranged(job.weight, all_axes(job.weight.rank()), job.x.dtype());
    Tensor packed = buffer_for(plan.packed_weight);
    plan.reorder.run({{DNNL_ARG_FROM, memory_of(plan.plain_weight, plain.data())},
                      {DNNL_ARG_TO, memory_of(plan.packed_weight, packed.data())}});
    return packed;
  };
  Tensor packed = packed_if_reused(job.weight, plan.format, pack);
  if (!packed.defined()) packed = pack();
  const dnnl::memory weight = memory_of(plan.packed_weight, packed.data());
  if (job.direction == Direction::InputGrad) {
    plan.convolve.run({{DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_DIFF_SRC, x}});
    return;
  }
  std::unordered_map<int, dnnl::memory> arguments = {
      {DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_DST, y}};
  if (job.bias.defined()) arguments.emplace(DNNL_ARG_BIAS, memory_of(plan.bias, job.bias.data()));
  plan.convolve.run(std::move(arguments));
}

}  // namespace

bool convolve_with_onednn(const ConvolutionJob& job) {
  if (job.x.dtype() == DType::Float64 || !is_ordinary(job.window)) return false;
  const auto plan = plan_for(key_of(job), [&] { return make_plan(job); });
  if (!plan) return false;
  execute(*static_cast<const Plan*>(plan.get()), job);
  return true;
}

}  // namespace sporeling::cpu
