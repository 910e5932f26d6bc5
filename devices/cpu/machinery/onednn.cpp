#include "sporeling/devices/cpu/machinery/onednn.h"

#include <map>

#include "sporeling/core/locks.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"

namespace sporeling::cpu {
namespace onednn {
namespace {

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

struct PlanCache {
  struct Entry {
    std::shared_ptr<const void> plan;
    uint64_t last_use;
  };
  detail::ForkSafeMutex mutex;
  std::map<Key, Entry> entries;
  uint64_t clock = 0;
};

std::shared_ptr<const void> plan_if_any(const std::function<std::shared_ptr<const void>()>& make) {
  try {
    return make();
  } catch (const dnnl::error&) {
    return nullptr;
  }
}

}  // namespace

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

bool has(dnnl::cpu_isa instructions) {
  static const auto kEffective = static_cast<unsigned>((engine(), dnnl::get_effective_cpu_isa()));
  // Each set's bits include those of the sets that it extends.
  return (~kEffective & static_cast<unsigned>(instructions)) == 0;
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr shared;
  shared.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return shared;
}

dnnl::memory::data_type type_of(DType dtype) {
  return dtype == DType::BFloat16 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32;
}

Tensor buffer_for(const Layout& layout) {
  // Smaller tensors are not aligned to a cache line.
  const auto bytes = std::max<int64_t>(static_cast<int64_t>(layout.get_size()), 1024);
  return Tensor::empty({bytes}, DType::UInt8, cpu_device());
}

PackedFormat format_of(const Layout& packed) {
  PackedFormat format = {kOneDnnPacker, static_cast<int64_t>(packed.get_data_type())};
  for (const auto& part : {packed.get_strides(), packed.get_inner_blks(), packed.get_inner_idxs(),
                           packed.get_padded_dims()}) {
    format.append(part.begin(), part.end());
  }
  return format;
}

bool is_fast(const dnnl::primitive_desc& description) {
  const std::string_view routine = description.impl_info_str();
  return !routine.starts_with("ref") && routine.find("gemm:") == std::string_view::npos;
}

Step::Step(const dnnl::primitive_desc_base& description)
    : primitive_(description.get()), scratchpad_(description.scratchpad_desc()) {
  dnnl_threadpool_interop_get_max_concurrency(&threads_);
}

void Step::run(std::unordered_map<int, dnnl::memory> arguments) const {
  ThreadPool pool(threads_);
  // oneDNN keeps this per calling thread, and sizes a primitive's work by it.
  dnnl_threadpool_interop_set_max_concurrency(threads_);
  const Tensor scratchpad = buffer_for(scratchpad_);
  arguments.emplace(DNNL_ARG_SCRATCHPAD, memory_of(scratchpad_, scratchpad.data()));
  primitive_.execute(dnnl::threadpool_interop::make_stream(engine(), &pool), arguments);
}

std::shared_ptr<const void> plan_for(Key key,
                                     const std::function<std::shared_ptr<const void>()>& make) {
  static auto* const kCache = new PlanCache;
  const int threads = available_threads();
  key.push_back(threads);
  {
    const std::scoped_lock lock(kCache->mutex);
    if (const auto found = kCache->entries.find(key); found != kCache->entries.end()) {
      found->second.last_use = ++kCache->clock;
      return found->second.plan;
    }
  }
  dnnl_threadpool_interop_set_max_concurrency(threads);
  std::shared_ptr<const void> plan = plan_if_any(make);
  const std::scoped_lock lock(kCache->mutex);
  if (kCache->entries.size() >= kPlanLimit) {
    kCache->entries.erase(std::ranges::min_element(
        kCache->entries, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  kCache->entries[std::move(key)] = {plan, ++kCache->clock};
  return plan;
}

}  // namespace onednn

bool multiplies_natively(DType dtype) {
  return dtype == DType::BFloat16 && onednn::has(dnnl::cpu_isa::avx512_core_bf16);
}

}  // namespace sporeling::cpu
