#pragma once

#include <functional>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "sporeling/devices/cpu/machinery/packed_weights.h"

// What convolutions and matrix products share to run on oneDNN.
namespace sporeling::cpu::onednn {

using Layout = dnnl::memory::desc;

const dnnl::engine& engine();
/// Whether oneDNN may use these instructions.
bool has(dnnl::cpu_isa instructions);
/// Those that every `Step` is described with.
dnnl::primitive_attr attributes();
/// For float32 and bfloat16.
dnnl::memory::data_type type_of(DType dtype);
Tensor buffer_for(const Layout& layout);
PackedFormat format_of(const Layout& packed);
inline dnnl::memory memory_of(const Layout& layout, void* data) { return {layout, engine(), data}; }
/// False for the routines that oneDNN falls back on, which are slower than ours.
bool is_fast(const dnnl::primitive_desc& description);

/// A primitive that any thread may run, since each run brings its own scratchpad.
class Step {
 public:
  Step() = default;
  /// Call it from the `make` of `plan_for`.
  explicit Step(const dnnl::primitive_desc_base& description);

  void run(std::unordered_map<int, dnnl::memory> arguments) const;

 private:
  dnnl::primitive primitive_;
  Layout scratchpad_;
  int threads_ = 1;
};

/// Its first entry tells the kinds of plan apart.
using Key = std::vector<int64_t>;
enum Kind : uint8_t { kConvolution, kMatMul };

/// The result of `make` for this key and the present thread count, kept while it is among those
/// used last. It is null if `make` returns null or throws `dnnl::error`.
std::shared_ptr<const void> plan_for(Key key,
                                     const std::function<std::shared_ptr<const void>()>& make);

}  // namespace sporeling::cpu::onednn
