#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "sporeling/core/locks.h"
#include "sporeling/devices/cpu/convolution.h"
#include "sporeling/devices/cpu/kernels.h"
#include "sporeling/devices/cpu/packed_weights.h"
#include "sporeling/devices/cpu/parallel.h"
#include "sporeling/devices/cpu/simd/isa.h"

namespace sporeling::cpu {
namespace {

using Layout = dnnl::memory::desc;
constexpr auto kFloat = dnnl::memory::data_type::f32;
constexpr size_t kPlanLimit = 512;

/// Lends oneDNN our threads, so that the process has one pool.
class ThreadPool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit ThreadPool(int threads) : threads_(threads) {}

  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override { return threads_ > 1 && available_threads() == 1; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& body) override {
    cpu::parallel_for(count, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) body(static_cast<int>(i), count);
    });
  }

 private:
  int threads_;
};

const dnnl::engine& engine() {
  static const auto* const kEngine = [] {
    // These fail only if another library in the process has used oneDNN first.
    if (active_isa() == Isa::Avx2) dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2);
    if (active_isa() == Isa::Baseline) dnnl::set_max_cpu_isa(dnnl::cpu_isa::sse41);
    // Plans are cached below. oneDNN's own cache would outlive them, and its lock a fork.
    dnnl::set_primitive_cache_capacity(0);
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return *kEngine;
}

dnnl::memory::dims listed(const Dims& dims) { return {dims.begin(), dims.end()}; }

Layout image_layout(const Tensor& x) {
  using Tag = dnnl::memory::format_tag;
  return {listed(x.shape()), kFloat,
          x.rank() == 3   ? Tag::nwc
          : x.rank() == 4 ? Tag::nhwc
                          : Tag::ndhwc};
}

Tensor buffer_for(const Layout& layout) {
  // Smaller tensors are not aligned to a cache line.
  const auto bytes = std::max<int64_t>(static_cast<int64_t>(layout.get_size()), 1024);
  return Tensor::empty({bytes}, DType::UInt8, cpu_device());
}

dnnl::memory memory_of(const Layout& layout, const Tensor& x) {
  return {layout, engine(), x.data()};
}

/// A primitive that any thread may run, since each run brings its own scratchpad.
class Step {
 public:
  Step() = default;
  explicit Step(const dnnl::primitive_desc_base& description)
      : primitive_(description.get()), scratchpad_(description.scratchpad_desc()) {}

  void run(const dnnl::stream& stream, std::unordered_map<int, dnnl::memory> arguments) const {
    const Tensor scratchpad = buffer_for(scratchpad_);
    arguments.emplace(DNNL_ARG_SCRATCHPAD, memory_of(scratchpad_, scratchpad));
    primitive_.execute(stream, arguments);
  }

 private:
  dnnl::primitive primitive_;
  Layout scratchpad_;
};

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

dnnl::primitive_desc describe(const ConvolutionJob& job, const Plan& plan,
                              const dnnl::primitive_attr& attributes) {
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const Layout weight(plan.plain_weight.get_dims(), kFloat, dnnl::memory::format_tag::any);
  const auto stride = listed(job.window.stride);
  const auto before = listed(job.window.before);
  const auto after = listed(job.window.after);
  auto gaps = listed(job.window.dilation);
  for (auto& gap : gaps) --gap;
  const dnnl::convolution_forward::primitive_desc forward(
      engine(), dnnl::prop_kind::forward_training, kDirect, plan.x, weight, plan.bias, plan.y,
      stride, gaps, before, after, attributes);
  switch (job.direction) {
    case Direction::InputGrad:
      return dnnl::convolution_backward_data::primitive_desc(engine(), kDirect, plan.x, weight,
                                                             plan.y, stride, gaps, before, after,
                                                             forward, attributes);
    case Direction::WeightGrad:
      return dnnl::convolution_backward_weights::primitive_desc(engine(), kDirect, plan.x, weight,
                                                                plan.y, stride, gaps, before, after,
                                                                forward, attributes);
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

bool is_fast(std::string_view routine) {
  return !routine.starts_with("ref") && routine.find("gemm:") == std::string_view::npos;
}

/// Null if oneDNN has only its slow routines for the job. Throws `dnnl::error` if it has none.
std::shared_ptr<const Plan> make_plan(const ConvolutionJob& job) {
  auto plan = std::make_shared<Plan>();
  plan->x = image_layout(job.x);
  plan->y = image_layout(job.y);
  if (job.bias.defined()) plan->bias = {{job.bias.numel()}, kFloat, dnnl::memory::format_tag::a};
  Shape shape = job.weight.shape();
  if (job.groups > 1) {
    shape[0] /= job.groups;
    shape.insert(0, job.groups);
  }
  plan->plain_weight = {listed(shape), kFloat, listed(contiguous_strides(shape))};

  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  const dnnl::primitive_desc description = describe(job, *plan, attributes);
  if (!is_fast(description.impl_info_str())) return nullptr;
  plan->convolve = Step(description);
  const bool packs = job.direction != Direction::WeightGrad;
  plan->packed_weight = packs ? description.weights_desc(0) : description.diff_weights_desc(0);
  plan->reorder = Step(dnnl::reorder::primitive_desc(
      engine(), packs ? plan->plain_weight : plan->packed_weight, engine(),
      packs ? plan->packed_weight : plan->plain_weight, attributes));
  plan->format = {kOneDnnPacker, job.groups};
  for (const auto& part :
       {plan->packed_weight.get_strides(), plan->packed_weight.get_inner_blks(),
        plan->packed_weight.get_inner_idxs(), plan->packed_weight.get_padded_dims()}) {
    plan->format.append(part.begin(), part.end());
  }
  return plan;
}

/// Keeps the plans that were used last.
class PlanCache {
 public:
  std::shared_ptr<const Plan> plan_for(const ConvolutionJob& job, int threads) {
    Key key = {static_cast<int64_t>(job.direction), threads, job.groups,
               job.bias.defined() ? 1 : 0};
    for (const Dims* dims : {&job.x.shape(), &job.y.shape(), &job.window.size, &job.window.stride,
                             &job.window.dilation, &job.window.before, &job.window.after}) {
      key.insert(key.end(), dims->begin(), dims->end());
    }
    {
      const std::scoped_lock lock(mutex_);
      if (const auto found = entries_.find(key); found != entries_.end()) {
        found->second.last_use = ++clock_;
        return found->second.plan;
      }
    }
    std::shared_ptr<const Plan> plan = plan_if_any(job);
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= kPlanLimit) {
      entries_.erase(std::ranges::min_element(
          entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
    }
    entries_[std::move(key)] = {plan, ++clock_};
    return plan;
  }

 private:
  using Key = std::vector<int64_t>;
  struct Entry {
    std::shared_ptr<const Plan> plan;
    uint64_t last_use;
  };

  static std::shared_ptr<const Plan> plan_if_any(const ConvolutionJob& job) {
    try {
      return make_plan(job);
    } catch (const dnnl::error&) {
      return nullptr;
    }
  }

  detail::ForkSafeMutex mutex_;
  std::map<Key, Entry> entries_;
  uint64_t clock_ = 0;
};

void execute(const Plan& plan, const ConvolutionJob& job, const dnnl::stream& stream) {
  const dnnl::memory x = memory_of(plan.x, job.x);
  const dnnl::memory y = memory_of(plan.y, job.y);
  if (job.direction == Direction::WeightGrad) {
    const Tensor packed = buffer_for(plan.packed_weight);
    const dnnl::memory sums = memory_of(plan.packed_weight, packed);
    plan.convolve.run(stream,
                      {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_DIFF_WEIGHTS, sums}});
    plan.reorder.run(
        stream, {{DNNL_ARG_FROM, sums}, {DNNL_ARG_TO, memory_of(plan.plain_weight, job.weight)}});
    return;
  }
  const std::function<Tensor()> pack = [&] {
    const Tensor plain = arranged(job.weight, all_axes(job.weight.rank()), DType::Float32);
    Tensor packed = buffer_for(plan.packed_weight);
    plan.reorder.run(stream, {{DNNL_ARG_FROM, memory_of(plan.plain_weight, plain)},
                              {DNNL_ARG_TO, memory_of(plan.packed_weight, packed)}});
    return packed;
  };
  Tensor packed = packed_if_reused(job.weight, plan.format, pack);
  if (!packed.defined()) packed = pack();
  const dnnl::memory weight = memory_of(plan.packed_weight, packed);
  if (job.direction == Direction::InputGrad) {
    plan.convolve.run(stream,
                      {{DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_DIFF_SRC, x}});
    return;
  }
  std::unordered_map<int, dnnl::memory> arguments = {
      {DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_DST, y}};
  if (job.bias.defined()) arguments.emplace(DNNL_ARG_BIAS, memory_of(plan.bias, job.bias));
  plan.convolve.run(stream, std::move(arguments));
}

}  // namespace

bool convolve_with_onednn(const ConvolutionJob& job) {
  if (job.x.dtype() != DType::Float32 || !is_ordinary(job.window)) return false;
  static auto* const kPlans = new PlanCache;
  ThreadPool pool(available_threads());
  // oneDNN keeps this per calling thread, and sizes a primitive's work by it.
  dnnl_threadpool_interop_set_max_concurrency(pool.get_num_threads());
  const std::shared_ptr<const Plan> plan = kPlans->plan_for(job, pool.get_num_threads());
  if (!plan) return false;
  execute(*plan, job, dnnl::threadpool_interop::make_stream(engine(), &pool));
  return true;
}

}  // namespace sporeling::cpu
